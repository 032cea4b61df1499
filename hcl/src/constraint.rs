//! Type constraints as a `variable` block writes them, with the defaults of `optional`.

use std::collections::{BTreeMap, BTreeSet};

use crate::limits::with_stack;
use crate::{ConversionError, Data, Diagnostic, Diagnostics, Expression, Str, Type, Value, unify};

/// A type, and the defaults of its optional attributes.
#[derive(Clone, Debug)]
pub struct Constraint {
    ty: Type,
    defaults: Defaults,
}

/// Where in a value there are defaults to fill in.
#[derive(Clone, Debug, Default)]
enum Defaults {
    #[default]
    None,
    /// In every element of a collection.
    Each(Box<Defaults>),
    Tuple(Vec<Defaults>),
    Object {
        values: BTreeMap<Str, Value>,
        nested: BTreeMap<Str, Defaults>,
    },
}

impl From<Type> for Constraint {
    fn from(ty: Type) -> Self {
        Self {
            ty,
            defaults: Defaults::None,
        }
    }
}

fn invalid(expression: &Expression, detail: impl Into<String>) -> Diagnostic {
    expression.span().error("Invalid type", detail)
}

impl Constraint {
    /// Reads a type such as `list(object({port = optional(number, 80)}))`.
    pub fn parse(expression: &Expression) -> Result<Self, Diagnostics> {
        if let Some(keyword) = expression.as_keyword() {
            return Ok(Self::from(match keyword.as_str() {
                "any" => Type::Any,
                "bool" => Type::Bool,
                "number" => Type::Number,
                "string" => Type::String,
                "list" | "set" | "map" | "tuple" | "object" => {
                    return Err(invalid(
                        expression,
                        format!("Say what the {keyword} holds, in parentheses."),
                    )
                    .into());
                }
                _ => {
                    let error = invalid(expression, format!("There is no type {keyword:?}."));
                    return Err(error
                        .suggesting(&keyword, ["any", "bool", "number", "string"])
                        .into());
                }
            }));
        }
        let detail = "A type is any, bool, number, string, or list, set, map, tuple or object with one argument.";
        let (name, arguments) = expression
            .as_call()
            .ok_or_else(|| invalid(expression, detail))?;
        with_stack(|| match (name.as_str(), &arguments[..]) {
            ("list", [element]) => Self::collection(Type::list, element),
            ("set", [element]) => Self::collection(Type::set, element),
            ("map", [element]) => Self::collection(Type::map, element),
            ("tuple", [elements]) => Self::tuple(elements),
            ("object", [attributes]) => Self::object(attributes),
            ("optional", _) => Err(invalid(
                expression,
                "Only an attribute of an object can be optional.",
            )
            .into()),
            _ => Err(invalid(expression, detail).into()),
        })
    }

    fn collection(kind: fn(Type) -> Type, element: &Expression) -> Result<Self, Diagnostics> {
        let Self { ty, defaults } = Self::parse(element)?;
        let defaults = if defaults.is_none() {
            defaults
        } else {
            Defaults::Each(Box::new(defaults))
        };
        Ok(Self {
            ty: kind(ty),
            defaults,
        })
    }

    fn tuple(elements: &Expression) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::default();
        let elements = elements
            .as_list()?
            .iter()
            .filter_map(|element| errors.keep(Self::parse(element)));
        let (types, nested): (Vec<_>, Vec<_>) =
            elements.map(|each| (each.ty, each.defaults)).unzip();
        let defaults = if nested.iter().all(Defaults::is_none) {
            Defaults::None
        } else {
            Defaults::Tuple(nested)
        };
        errors.or(Self {
            ty: Type::tuple(types),
            defaults,
        })
    }

    fn object(attributes: &Expression) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::default();
        let (mut types, mut optional) = (BTreeMap::new(), BTreeSet::new());
        let (mut values, mut nested) = (BTreeMap::new(), BTreeMap::new());
        for (key, written) in attributes.as_map()? {
            let Some(name) = key.as_keyword() else {
                errors.push(invalid(
                    key,
                    "The attributes of an object type are bare names.",
                ));
                continue;
            };
            let call = written
                .as_call()
                .filter(|(function, _)| function == "optional");
            let (ty, default) = match call.as_ref().map(|(_, arguments)| &arguments[..]) {
                None => (written, None),
                Some([ty]) => (ty, None),
                Some([ty, default]) => (ty, Some(default)),
                Some(_) => {
                    errors.push(invalid(
                        written,
                        "optional takes a type, and perhaps a default.",
                    ));
                    continue;
                }
            };
            let Some(Self { ty, defaults }) = errors.keep(Self::parse(ty)) else {
                continue;
            };
            if let Some(default) =
                default.and_then(|default| errors.keep(default_value(default, &ty)))
            {
                values.insert(name.clone(), default);
            }
            if !defaults.is_none() {
                nested.insert(name.clone(), defaults);
            }
            optional.extend(call.map(|_| name.clone()));
            if types.insert(name.clone(), ty).is_some() {
                errors.push(invalid(
                    key,
                    format!("The attribute {name:?} is declared twice."),
                ));
            }
        }
        let defaults = match values.is_empty() && nested.is_empty() {
            true => Defaults::None,
            false => Defaults::Object { values, nested },
        };
        errors.or(Self {
            ty: Type::object_with_optional(types, optional),
            defaults,
        })
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// This type with the defaults of `other`, if there is one, in place of its own.
    pub(crate) fn with_defaults_of(self, other: Option<Self>) -> Self {
        let defaults = other.map(|other| other.defaults).unwrap_or_default();
        Self { defaults, ..self }
    }

    /// Fills in the defaults, from the outside in, and converts the result to the type.
    pub fn convert(&self, value: &Value) -> Result<Value, ConversionError> {
        self.defaults.apply(value).convert(&self.ty)
    }
}

fn default_value(default: &Expression, ty: &Type) -> Result<Value, Diagnostics> {
    let converted = default.constant()?.convert(ty);
    let invalid = |error| {
        default.span().error(
            "Invalid default",
            format!("It does not have the attribute's type: {error}."),
        )
    };
    Ok(converted.map_err(invalid)?)
}

impl Defaults {
    fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    fn within(&self, key: &Value) -> &Defaults {
        let nested = match self {
            Self::None => None,
            Self::Each(each) => Some(&**each),
            Self::Tuple(nested) => key
                .as_number()
                .and_then(|index| nested.get(index.to_i64()? as usize)),
            Self::Object { nested, .. } => key.as_str().and_then(|name| nested.get(name)),
        };
        nested.unwrap_or(&Defaults::None)
    }

    /// The value has not been converted yet, so it can have any shape.
    fn apply(&self, value: &Value) -> Value {
        if self.is_none() || (value.as_slice().is_none() && value.as_map().is_none()) {
            return value.clone();
        }
        let fill = |key: &Value, child: &Value| with_stack(|| self.within(key).apply(child));
        let filled = match value.as_map() {
            None => {
                let elements = value
                    .children()
                    .enumerate()
                    .map(|(index, child)| fill(&index.into(), child));
                let elements: Vec<Value> = elements.collect();
                match (value.data(), unified(value, &elements)) {
                    (Data::Set(_), Some((ty, elements))) => Value::set(ty, elements),
                    (_, Some((ty, elements))) => Value::list(ty, elements),
                    (_, None) => Value::tuple(elements),
                }
            }
            Some(given) => {
                let mut entries = BTreeMap::from_iter(given.clone());
                if let Self::Object { values, .. } = self {
                    for (name, default) in values {
                        if given.get(name).is_none_or(Value::is_null) {
                            entries.insert(name.clone(), default.clone());
                        }
                    }
                }
                let mut children = Vec::with_capacity(entries.len());
                for (name, child) in &entries {
                    let child = fill(&name.clone().into(), child);
                    children.push(if self.replaces_null(name) {
                        child.not_null()
                    } else {
                        child
                    });
                }
                match unified(value, &children) {
                    Some((ty, children)) => Value::map(ty, entries.into_keys().zip(children)),
                    None => Value::object(entries.into_keys().zip(children)),
                }
            }
        };
        filled.with_marks(value.marks())
    }

    fn replaces_null(&self, name: &str) -> bool {
        matches!(self, Self::Object { values, .. } if values.get(name).is_some_and(|v| !v.is_null()))
    }
}

/// The filled children of a collection at one type, if there is one, so that it stays a collection.
fn unified(original: &Value, children: &[Value]) -> Option<(Type, Vec<Value>)> {
    let element = original.ty().element()?.clone();
    if children.is_empty() {
        return Some((element, Vec::new()));
    }
    let ty = unify(&Vec::from_iter(children.iter().map(Value::ty)))?;
    let children: Vec<Value> = children
        .iter()
        .map(|child| child.convert(&ty).ok())
        .collect::<Option<_>>()?;
    Some((Value::common_type(&children)?, children))
}
