//! The options with which each of a redaction's models looks for what to hide.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use seggate_engine::models::{Classes, Model};
use seggate_engine::options::{Format, Layer, Options};
use seggate_engine::pipeline::{RetryPolicy, Segmenter};
use seggate_vision::Render;
use serde_json::{Value, json};

pub struct Models {
    /// These also say how the objects of all models are hidden.
    pub first: Options,
    pub others: Vec<Options>,
    /// All that decides what they find.
    pub facts: Vec<Value>,
}

impl Models {
    /// Waits until every model is ready, and logs what each will hide.
    pub async fn choose(segmenter: &Segmenter, command_line: &Layer, retry: &RetryPolicy) -> anyhow::Result<Self> {
        let mut chosen = Vec::new();
        for model in segmenter.catalog.models() {
            let options = options_of(model, command_line)?;
            let profile = retry.until_ready(model, options.version.as_deref()).await?;
            chosen.push((options, profile));
        }
        let all_names: Vec<&Classes> = chosen.iter().map(|(_, profile)| &profile.names).collect();
        let mut all = Vec::new();
        let mut facts = Vec::new();
        for (options, profile) in &chosen {
            let options = for_own_classes(options, &profile.names, &all_names);
            profile.filter(&options, true)?;
            let classes =
                if options.classes.is_empty() { "every class".into() } else { format!("{:?}", options.classes) };
            tracing::info!("hiding {classes} of the model {:?}", options.model.as_deref().unwrap_or_default());
            // `mute` decides nothing that is found, and has a place of its own in a result's stored recipe.
            let changes = Options { mute: false, ..options.clone() }.changes();
            facts.push(json!([profile.revision, profile.to_string(), changes]));
            all.push(options);
        }
        let margin = all.iter().map(|options| options.margin).fold(0.0, f32::max);
        let mute = all.iter().any(|options| options.mute);
        let (first, others) = all.split_first().context("there is no model to find anything with")?;
        let mut zone = first.zone.clone();
        zone.extend(others.iter().flat_map(|other| &other.zone).filter(|own| !first.zone.contains(own)).cloned());
        Ok(Self { first: Options { margin, mute, zone, ..first.clone() }, others: others.into(), facts })
    }
}

/// Classes come from the command line alone: a list that is left over from serving would leave the rest in sight.
fn options_of(model: &Model, command_line: &Layer) -> anyhow::Result<Options> {
    let inherited = model.defaults.hiding_in_command();
    let render = if inherited.render.hides_objects() { inherited.render } else { Render::Blur };
    let model = Some(model.name.clone());
    // Nor may settings for counting draw on a result, or cut it short.
    let whole = Options { line: Vec::new(), hide_zones: true, start: None, end: None, every: 1, ..inherited.clone() };
    let defaults = Options { model, render, classes: Vec::new(), format: Format::Json, ..whole };
    let options = command_line.as_request_over(&defaults)?;
    ensure!(options.hides(), "--render {} hides nothing; use blur, pixelate or fill", options.render);
    Ok(options)
}

/// Leaves out the classes that only other models have. One that no model has stays, to be refused. A model that is
/// left with none was given for its own classes, and hides them all.
fn for_own_classes(options: &Options, own: &Classes, all: &[&Classes]) -> Options {
    let has = |names: &Classes, class: &str| names.ids_of(class, "").is_ok();
    let known =
        all.iter().flat_map(|names| names.rejoin(&options.classes).into_iter().filter(|class| has(names, class)));
    // A name with commas is several items of the list.
    let known_items: HashSet<String> =
        known.flat_map(|class| class.split(',').map(String::from).collect::<Vec<_>>()).collect();
    let mut options = Options { classes: own.rejoin(&options.classes), ..options.clone() };
    options.classes.retain(|class| has(own, class) || !known_items.contains(class));
    options.class_conf.retain(|entry| has(own, &entry.class) || !all.iter().any(|names| has(names, &entry.class)));
    options
}
