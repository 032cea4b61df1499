//! Planning one resource.

use serde::{Deserialize, Serialize};

use super::proposed::proposed_state;
use super::valid::plan_breaches;
use super::{INVALID_PLAN, IgnoreChanges, breach, breaches, ensure_none, tolerate};
use crate::{
    Answer, AttributePath, Diagnostic, Error, Family, Object, PlanRequest, PlanResponse, Provider,
    Reply, Schema, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    NoOp,
    Create,
    Update,
    Replace,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanOptions {
    pub ignore_changes: IgnoreChanges,
    /// Replace the object even if the provider would keep it.
    pub force_replace: bool,
    /// The object's creation failed half-way, so nothing of it is carried over.
    pub tainted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlannedChange {
    pub action: Action,
    /// The planned value, private bytes and identity; for a replacement, those of the new object.
    pub planned: Object,
    /// The attributes that the provider cannot change in place.
    pub requires_replace: Vec<AttributePath>,
    pub warnings: Vec<Diagnostic>,
}

/// Validates `config`, which `Block::conform` gave, and plans the change from `prior` to it.
pub async fn plan_change(
    provider: &dyn Provider,
    schema: &Schema,
    prior: Option<&Object>,
    config: &Value,
    options: &PlanOptions,
) -> Result<PlannedChange, Error> {
    options.ignore_changes.check(&schema.block)?;
    let mut warnings = provider
        .validate(Family::Resource, schema, config)
        .await?
        .warnings;

    let Some(kept) = prior.filter(|_| !options.tainted) else {
        let planned = plan_creation(provider, schema, config, Vec::new())
            .await?
            .collect_into(&mut warnings);
        let action = if prior.is_some() {
            Action::Replace
        } else {
            Action::Create
        };
        return Ok(PlannedChange {
            action,
            planned,
            requires_replace: Vec::new(),
            warnings,
        });
    };

    let effective = options
        .ignore_changes
        .apply_to_config(&schema.block, &kept.value, config);
    let response = checked_plan(provider, schema, kept, &effective)
        .await?
        .collect_into(&mut warnings);
    let mut planned = response.planned;
    if response.legacy_type_system {
        // The old SDK may rewrite a value that was held back, and so plan a change after all.
        planned.value =
            options
                .ignore_changes
                .apply_to_plan(&schema.block, &kept.value, &planned.value);
    }

    let requires_replace = changed_paths(
        schema,
        response.requires_replace,
        &kept.value,
        &planned.value,
        &effective,
    )?;
    let action = if options.force_replace || !requires_replace.is_empty() {
        // The second plan would only repeat the warnings of the first.
        planned = plan_creation(provider, schema, config, planned.private)
            .await?
            .value;
        Action::Replace
    } else if planned.value == kept.value {
        Action::NoOp
    } else {
        Action::Update
    };
    Ok(PlannedChange {
        action,
        planned,
        requires_replace,
        warnings,
    })
}

/// Lets a provider that wants to object to a destruction do so. Gives the object to pass to
/// [`Operation::Delete`](super::Operation::Delete).
pub async fn plan_destroy(
    provider: &dyn Provider,
    schema: &Schema,
    prior: &Object,
) -> Answer<Object> {
    if !provider.capabilities().plan_destroy {
        return Ok(Reply::new(prior.clone()));
    }
    let request = PlanRequest {
        prior,
        proposed: &Value::Null,
        config: &Value::Null,
    };
    let reply = provider.plan(schema, request).await?;
    if !reply.value.planned.value.is_null() {
        return Err(breach(
            INVALID_PLAN,
            "it planned to keep an object that is to be destroyed",
        ));
    }
    Ok(reply.map(|response| Object {
        private: response.planned.private,
        ..prior.clone()
    }))
}

async fn plan_creation(
    provider: &dyn Provider,
    schema: &Schema,
    config: &Value,
    private: Vec<u8>,
) -> Answer<Object> {
    let nothing = Object {
        private,
        ..Object::default()
    };
    Ok(checked_plan(provider, schema, &nothing, config)
        .await?
        .map(|response| response.planned))
}

async fn checked_plan(
    provider: &dyn Provider,
    schema: &Schema,
    prior: &Object,
    config: &Value,
) -> Answer<PlanResponse> {
    let proposed = proposed_state(&schema.block, &prior.value, config);
    let mut reply = provider
        .plan(
            schema,
            PlanRequest {
                prior,
                proposed: &proposed,
                config,
            },
        )
        .await?;
    schema
        .block
        .fill_null_blocks(&mut reply.value.planned.value);
    let planned = &reply.value.planned.value;
    if planned.as_map().is_none() {
        return Err(breach(
            INVALID_PLAN,
            "it planned no object for a resource that is configured",
        ));
    }
    let leaked = schema.block.write_only_paths(planned);
    ensure_none(breaches(
        INVALID_PLAN,
        "it returned a value for a write-only attribute",
        leaked,
    ))?;

    let found = plan_breaches(&schema.block, &prior.value, config, planned);
    if reply.value.legacy_type_system {
        tolerate(&schema.name, &found);
    } else {
        ensure_none(found)?;
    }
    Ok(reply)
}

/// Providers list every attribute that would force a replacement; only those that change do.
fn changed_paths(
    schema: &Schema,
    paths: Vec<AttributePath>,
    prior: &Value,
    planned: &Value,
    config: &Value,
) -> Result<Vec<AttributePath>, Error> {
    let mut changed = Vec::new();
    for path in paths {
        let (before, after) = (prior.at(&path), planned.at(&path));
        if before.is_none() && after.is_none() && config.at(&path).is_none() {
            let detail = "it asked for a replacement because of an attribute that does not exist";
            return Err(Error::Contract(breaches(INVALID_PLAN, detail, vec![path])));
        }
        let differs = before.unwrap_or(&Value::Null) != after.unwrap_or(&Value::Null);
        if differs
            || schema
                .block
                .attribute_at(&path)
                .is_some_and(|attribute| attribute.write_only)
        {
            changed.push(path);
        }
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}
