//! OpenTofu's CLI configuration, such as `~/.tofurc`, as far as it says how providers and
//! modules are installed. It belongs to a person or a machine, so it applies to a root in any language.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use pravo_hcl::{Block, Body, Content, Diagnostics, Expression, Schema, Span, Value};
use pravo_providers::{InstallConfig, InstallMethod, Place, SourcePattern};

use crate::collect::CollectBTree;
use crate::files::{FileError, Limit};

const LIMIT: Limit = Limit(1 << 20);

/// Gives the value of an environment variable that is set and not empty.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct CliConfig {
    pub install: InstallConfig,
    /// `plugin_cache_dir`, unless the variable that overrides it is set.
    pub cache_dir: Option<PathBuf>,
    pub warnings: Vec<CliConfigWarning>,
}

/// Something that OpenTofu would act on, and pravo does not. Each setting is given by its place.
pub enum CliConfigWarning {
    MissingFile(PathBuf),
    CredentialsHelper(String),
    DevOverrides(String),
}

#[derive(Debug, thiserror::Error)]
pub enum CliConfigError {
    #[error("cannot read OpenTofu's CLI configuration {0}")]
    File(#[from] FileError),
    #[error("cannot use OpenTofu's CLI configuration:{0}")]
    Invalid(String),
}

impl CliConfig {
    /// Reads the files that OpenTofu would. Relative paths in them start at the working directory.
    pub fn load(environment: Environment<'_>) -> Result<Self, CliConfigError> {
        let named = environment("TF_CLI_CONFIG_FILE").or_else(|| environment("TERRAFORM_CONFIG"));
        let files = named.map_or_else(|| usual_files(environment), |file| vec![file.into()]);
        let (mut config, mut errors) = (Self::default(), Diagnostics::default());
        for path in files {
            match LIMIT.read(&path) {
                Ok(bytes) => {
                    if let Some(body) = errors.keep(parse(&path, &bytes)) {
                        config.add(&body, environment, &mut errors);
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    config.warnings.push(CliConfigWarning::MissingFile(path));
                }
                Err(error) => return Err(FileError { path, error }.into()),
            }
        }
        if environment("TF_PLUGIN_CACHE_DIR").is_some() {
            config.cache_dir = None;
        }
        errors.or(config).map_err(|errors| {
            // The source is not shown, as it usually is, because any line may hold a token.
            let lines = (errors.iter()).map(|error| {
                format!(
                    "\n  {}: {}: {}",
                    place(&error.span),
                    error.summary,
                    error.detail
                )
            });
            CliConfigError::Invalid(lines.collect())
        })
    }

    /// The settings that are not named here are about other things than installing.
    fn add(&mut self, body: &Body, environment: Environment<'_>, errors: &mut Diagnostics) {
        let schema = (Schema::default().optional(&["plugin_cache_dir"]))
            .block("credentials", 1)
            .block("credentials_helper", 1)
            .block("host", 1)
            .block("provider_installation", 0);
        let (content, rest) = body.partial_content(&schema, errors);
        let blocks = [
            "credentials",
            "credentials_helper",
            "host",
            "provider_installation",
        ];
        let (mistaken, _) = rest.partial_content(&Schema::default().optional(&blocks), errors);
        for attribute in mistaken.attributes.values() {
            let detail = format!("{:?} is a block. Write it without \"=\".", attribute.name);
            errors.push(attribute.span.error("Unsupported argument", detail));
        }

        if let Some(directory) = text(&content, "plugin_cache_dir", errors) {
            (self.cache_dir).get_or_insert_with(|| expand(&directory, environment).into());
        }
        for block in content.blocks_of("credentials") {
            let (fields, _) =
                (block.body).partial_content(&Schema::default().optional(&["token"]), errors);
            let token = text(&fields, "token", errors);
            (self.install.tokens).extend(token.map(|token| (host_of(block), token)));
        }
        for block in content.blocks_of("host") {
            (self.install.hosts).insert(host_of(block), services(block, errors));
        }
        for block in content.blocks_of("credentials_helper") {
            (self.warnings).push(CliConfigWarning::CredentialsHelper(place(&block.span)));
        }
        for block in content.blocks_of("provider_installation") {
            let methods = self.methods(block, errors);
            if self.install.methods.replace(methods).is_some() {
                let detail = "There may be only one provider_installation, in all files together.";
                errors.push(block.span.error("Duplicate block", detail));
            }
        }
    }

    fn methods(&mut self, block: &Block, errors: &mut Diagnostics) -> Vec<InstallMethod> {
        let kinds = [
            "direct",
            "filesystem_mirror",
            "network_mirror",
            "oci_mirror",
        ];
        let schema = Schema::default().optional(&["dev_overrides"]);
        let schema = kinds
            .iter()
            .fold(schema, |schema, kind| schema.block(kind, 0));
        let content = block.body.content(&schema, errors);
        if let Some(overrides) = content.expression("dev_overrides") {
            (self.warnings).push(CliConfigWarning::DevOverrides(place(overrides.span())));
        }
        let blocks = content.blocks.iter();
        blocks.filter_map(|block| method(block, errors)).collect()
    }
}

fn host_of(block: &Block) -> String {
    let host = block.labels[0].text.trim_end_matches(":443");
    host.to_ascii_lowercase()
}

/// The services that are URLs. Some, such as `login.v1`, are objects.
fn services(block: &Block, errors: &mut Diagnostics) -> BTreeMap<String, String> {
    let fields = (block.body).content(&Schema::default().required(&["services"]), errors);
    let Some(expression) = fields.expression("services") else {
        return BTreeMap::new();
    };
    let value = expression.constant().ok();
    let entries = value.as_ref().and_then(Value::as_map);
    if entries.is_none() {
        let detail = "It must be an object such as { \"modules.v1\" = \"https://...\" }.";
        errors.push(expression.span().error("Invalid value", detail));
    }
    (entries.into_iter().flatten())
        .filter_map(|(id, url)| Some((id.to_string(), url.as_str()?.to_string())))
        .collect_btree()
}

fn method(block: &Block, errors: &mut Diagnostics) -> Option<InstallMethod> {
    // pravo has its own number of retries, and always locks the hashes that a mirror lists.
    let common = [
        "include",
        "exclude",
        "download_retry_count",
        "trust_all_hashes",
    ];
    let own: &[&str] = match block.kind.as_str() {
        "filesystem_mirror" => &["path"],
        "network_mirror" => &["url"],
        "oci_mirror" => &["repository_template"],
        _ => &[],
    };
    let fields = (block.body).content(&Schema::default().optional(&common).required(own), errors);
    Some(InstallMethod {
        include: patterns(fields.expression("include"), errors),
        exclude: patterns(fields.expression("exclude"), errors),
        place: match block.kind.as_str() {
            "filesystem_mirror" => Place::FilesystemMirror(text(&fields, "path", errors)?.into()),
            "network_mirror" => Place::NetworkMirror(text(&fields, "url", errors)?),
            "oci_mirror" => Place::OciMirror,
            _ => Place::Registry,
        },
    })
}

fn patterns(expression: Option<&Expression>, errors: &mut Diagnostics) -> Vec<SourcePattern> {
    let read = |expression: &Expression| -> Result<_, Diagnostics> {
        let list = expression.constant()?;
        let patterns = list.as_slice().and_then(|elements| {
            let parsed = elements
                .iter()
                .map(|each| SourcePattern::parse(each.as_str()?));
            parsed.collect::<Option<Vec<_>>>()
        });
        let detail =
            "It must be a list of patterns such as \"hashicorp/*\" or \"example.com/*/*\".";
        Ok(patterns.ok_or_else(|| expression.span().error("Invalid pattern", detail))?)
    };
    (expression.and_then(|expression| errors.keep(read(expression)))).unwrap_or_default()
}

/// No error repeats the value, which may be a token that lacks its quotes.
fn text(content: &Content, name: &str, errors: &mut Diagnostics) -> Option<String> {
    let expression = content.expression(name)?;
    let value = expression.constant().ok();
    let text = value.and_then(|value| Some(value.as_str()?.to_string()));
    if text.is_none() {
        let detail = format!("{name:?} must be a string in quotes.");
        errors.push(expression.span().error("Invalid value", detail));
    }
    text
}

/// Columns are left out, because [`parse`] shifts them.
fn place(span: &Span) -> String {
    format!("{}:{}", span.file(), span.line())
}

/// The main file if there is one, and then those in the directory where `tofu login` writes.
fn usual_files(environment: Environment<'_>) -> Vec<PathBuf> {
    let under = |variable, name| Some(Path::new(&environment(variable)?).join(name));
    let existing = |places: &[(&'static str, &'static str)]| {
        let mut paths = places
            .iter()
            .filter_map(|&(variable, name)| under(variable, name));
        paths.find(|path| path.exists())
    };
    let main = existing(&[
        ("HOME", ".tofurc"),
        ("HOME", ".terraformrc"),
        ("XDG_CONFIG_HOME", "opentofu/tofurc"),
    ]);
    let directory = existing(&[("HOME", ".terraform.d"), ("XDG_CONFIG_HOME", "opentofu")]);
    let entries = directory.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut others: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    others.retain(|path| {
        let name = path.to_string_lossy();
        name.ends_with(".tfrc") || name.ends_with(".tfrc.json")
    });
    others.sort();
    main.into_iter().chain(others).collect()
}

/// These files are in the first version of HCL. It takes JSON under any name, has no templates, and
/// allows the quoted names of `dev_overrides`, which today's syntax has only in an object.
fn parse(path: &Path, bytes: &[u8]) -> Result<Body, Diagnostics> {
    let (name, text) = (path.to_string_lossy(), String::from_utf8_lossy(bytes));
    if name.ends_with(".json") {
        return Body::parse(&name, bytes);
    }
    if text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('{')
    {
        return Body::parse(&format!("{name} read as .json"), bytes);
    }
    let literal = text.replace("${", "$${").replace("%{", "%%{");
    let mut parts = literal.split("dev_overrides");
    let mut current = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_block = part.trim_start_matches([' ', '\t']).starts_with('{');
        current.extend(["dev_overrides", if is_block { " =" } else { "" }, part]);
    }
    Body::parse(&name, current)
}

/// Replaces each `$NAME` and `${NAME}`, with nothing if that variable is not set.
fn expand(text: &str, environment: Environment<'_>) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let ends_name = |next: char| !next.is_ascii_alphanumeric() && next != '_';
        let braced = part
            .strip_prefix('{')
            .and_then(|inner| inner.split_once('}'));
        let (name, rest) =
            braced.unwrap_or_else(|| part.split_at(part.find(ends_name).unwrap_or(part.len())));
        let value = if name.is_empty() {
            Some("$".to_owned())
        } else {
            environment(name)
        };
        expanded.extend([value.as_deref().unwrap_or_default(), rest]);
    }
    expanded
}
