//! The key with which the tests encrypt a state.

use pravo_harness::Sandbox;

/// A key pair made for these tests, which protects nothing.
pub const IDENTITY: &str =
    "AGE-SECRET-KEY-1WEPY52SZEPPKYGZK5EG62T4D74YS4UP6ATXUMF0490N8RG0KWUSS2ZMTL8";
pub const RECIPIENTS: &str =
    r#"recipients: ["age1mdeeh8a2l0lma5dww7zzgfmhngka3dsndnu3klxvgzlfrhhx7caswzn7lg"]"#;

pub fn encrypt_for(sandbox: &Sandbox, holders: &str) {
    let settings = format!("package demo\n\n$settings: encryption: {{{holders}}}\n");
    sandbox.write("encryption.cue", settings);
}

pub fn set_identity(sandbox: &mut Sandbox) {
    sandbox.set_variable("PRAVO_AGE_KEY", IDENTITY);
}
