//! pravo beside OpenTofu: the same estate, providers, store and parallelism.

use std::io::Write;
use std::path::Path;

use clap::Args;

use crate::error::Error;
use crate::estate::{Estate, Layout, Shape, whole_services};
use crate::site::{Setup, Store, Tool};
use crate::turns::Turns;

#[derive(Args)]
pub struct Compare {
    /// Numbers of resources
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000", value_parser = whole_services)]
    sizes: Vec<usize>,
    /// How the estate is written
    #[arg(long, value_delimiter = ',', default_value = "flat,loop")]
    shapes: Vec<Layout>,
    /// Where the state is
    #[arg(long, value_delimiter = ',', default_value = "directory,bucket")]
    stores: Vec<Store>,
    /// What to run
    #[arg(long, value_delimiter = ',', default_value = "pravo,pravo-hcl,tofu")]
    tools: Vec<Tool>,
    #[command(flatten)]
    turns: Turns,
}

impl Compare {
    pub fn run(&self, pravo: &Path, out: &mut dyn Write) -> Result<(), Error> {
        self.turns.print_header(out)?;
        for &resources in &self.sizes {
            for &layout in &self.shapes {
                let shape = Shape::Services(layout);
                for &store in &self.stores {
                    let setups = self.tools.iter().map(|&tool| Setup {
                        pravo,
                        tool,
                        store,
                        estate: Estate { shape, resources },
                        conditions: self.turns.conditions,
                        module: None,
                    });
                    (self.turns).compare(&Vec::from_iter(setups), &self.turns.rows, out)?;
                }
            }
        }
        Ok(())
    }
}
