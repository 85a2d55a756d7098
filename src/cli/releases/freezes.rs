//! The stored freezes: writing, finding, listing and lifting them.

use anyhow::bail;
use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use super::confirm::{Effect, confirm};
use super::freeze_scope::FreezeScope;
use crate::cli::installed_settings::SettingsFlags;
use tidegate_api::failure;
use tidegate_api::kardinal::{ChangeWindow, PolicyGate};
use tidegate_cli::cluster::{self, create, delete, get, list};
use tidegate_cli::terminal::{self, Format, plain, warn};
use tidegate_runtime::facts::FREEZE_LABEL as FREEZE;
use tidegate_runtime::probe::Probe;

/// Creates the window and then the gate, because a gate without its window would deny at once.
pub(super) async fn write(
    client: &Client,
    window: &ChangeWindow,
    gate: &PolicyGate,
) -> anyhow::Result<()> {
    create(client, window).await?;
    let created = create(client, gate).await;
    if created.is_err() {
        let (windows, name) = (Api::<ChangeWindow>::all(client.clone()), window.name_any());
        if let Err(error) = delete(&windows, &name).await {
            warn(format!(
                "ChangeWindow {name} is left behind: {}",
                failure::api_message(&error)
            ));
        }
    }
    created.map(drop)
}

#[derive(Serialize)]
struct Freeze {
    name: String,
    #[serde(flatten)]
    scope: FreezeScope,
    /// `scheduled`, `active`, `over`, or `incomplete` when its gate or its window is gone.
    state: &'static str,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    reason: String,
}

pub(super) async fn gate_of(
    client: &Client,
    window: &ChangeWindow,
) -> anyhow::Result<Option<PolicyGate>> {
    let namespace = window.labels().get(FREEZE).map_or("", String::as_str);
    let gates = Api::<PolicyGate>::namespaced(client.clone(), namespace);
    let gate = get(&gates, &window.name_any()).await?;
    Ok(gate.filter(|gate| gate.labels().contains_key(FREEZE)))
}

/// The gates of all freezes. A team may list gates only in the policy namespaces, where they belong.
async fn gates(client: &Client, flags: &SettingsFlags) -> anyhow::Result<Vec<PolicyGate>> {
    let labelled = ListParams::default().labels(FREEZE);
    match list(&Api::all(client.clone()), labelled.clone()).await {
        Err(error) if cluster::is_forbidden(&error) => {}
        listed => return listed,
    }
    let (installed, mut gates) = (flags.resolve(client).await?, Vec::new());
    for namespace in &installed.settings.settings().policy_namespaces {
        if !installed.absent_policy_namespaces.contains(namespace) {
            let api = Api::<PolicyGate>::namespaced(client.clone(), namespace);
            gates.extend(list(&api, labelled.clone()).await?);
        }
    }
    Ok(gates)
}

pub(super) async fn show(
    client: &Client,
    flags: &SettingsFlags,
    output: Format,
) -> anyhow::Result<()> {
    let now = cluster::now(client).await;
    let (mut freezes, gates) = (Vec::new(), gates(client, flags).await?);
    for window in list(
        &Api::<ChangeWindow>::all(client.clone()),
        ListParams::default().labels(FREEZE),
    )
    .await?
    {
        let gate = gates.iter().find(|gate| {
            gate.metadata.name == window.metadata.name
                && gate.metadata.namespace.as_ref() == window.labels().get(FREEZE)
        });
        let (start, end) = (window.spec.start, window.spec.end);
        freezes.push(Freeze {
            name: window.name_any(),
            scope: gate.map(FreezeScope::of).unwrap_or_default(),
            state: match gate {
                None => "incomplete",
                Some(_) if end.is_some_and(|end| end <= now) => "over",
                Some(_) if start > Some(now) => "scheduled",
                Some(_) => "active",
            },
            start,
            end,
            reason: window.spec.reason,
        });
    }
    for gate in &gates {
        let name = gate.name_any();
        if freezes.iter().all(|freeze| freeze.name != name) {
            freezes.push(Freeze {
                name,
                scope: FreezeScope::of(gate),
                state: "incomplete",
                start: None,
                end: None,
                reason: "Its window is gone, so its gate denies until it is lifted".to_owned(),
            });
        }
    }
    if output == Format::Json {
        return terminal::print_json(&freezes);
    }
    let rows = freezes.into_iter().map(|freeze| {
        let no_end = freeze.start.map_or("", |_| "until lifted");
        let (start, end) = (freeze.start.map(plain), freeze.end.map(plain));
        let or_all = |names: &[String]| match names {
            [] => "*".to_owned(),
            _ => names.join(","),
        };
        [
            freeze.name,
            freeze.scope.environments.join(","),
            or_all(&freeze.scope.namespaces),
            or_all(&freeze.scope.apps),
            freeze.state.to_owned(),
            start.unwrap_or_default(),
            end.unwrap_or_else(|| no_end.to_owned()),
            freeze.reason,
        ]
    });
    let header = [
        "NAME",
        "ENVIRONMENTS",
        "NAMESPACES",
        "APPS",
        "STATE",
        "START",
        "END",
        "REASON",
    ];
    Ok(terminal::print_table(header, rows, "There is no freeze.")?)
}

/// The window and the gates of the freeze `name`, as far as they exist.
pub(super) async fn find(
    client: &Client,
    name: &str,
) -> anyhow::Result<(Option<ChangeWindow>, Vec<PolicyGate>)> {
    let windows = Api::<ChangeWindow>::all(client.clone());
    let window = get(&windows, name).await?;
    let window = window.filter(|window| window.labels().contains_key(FREEZE));
    // Looked for by its label, so that a gate whose window was deleted can be lifted too.
    let gates = match &window {
        Some(window) => Vec::from_iter(gate_of(client, window).await?),
        None => {
            let named = ListParams::default()
                .labels(FREEZE)
                .fields(&format!("metadata.name={name}"));
            list(&Api::all(client.clone()), named).await?
        }
    };
    Ok((window, gates))
}

/// Deletes the gate and then the window, because a gate without its window would deny for ever.
/// The window stays until that is confirmed, so that the command can be repeated.
pub(super) async fn lift(client: &Client, flags: &SettingsFlags, name: &str) -> anyhow::Result<()> {
    let (window, gates) = find(client, name).await?;
    if window.is_none() && gates.is_empty() {
        return confirm_absent(client, flags, name).await;
    }
    for gate in gates {
        let api =
            Api::<PolicyGate>::namespaced(client.clone(), &gate.namespace().unwrap_or_default());
        delete(&api, name).await?;
        if let Some(kept) = get(&api, name).await? {
            let finalizers = kept.finalizers().join(", ");
            bail!("the gate {name} still denies, since finalizers keep it: {finalizers}");
        }
    }
    let written = format!("the gate of the freeze {name} is deleted");
    confirm(client, Probe::Window, Effect::Opens, &written).await?;
    if window.is_some() {
        delete(&Api::<ChangeWindow>::all(client.clone()), name).await?;
    }
    Ok(terminal::print(&format!("{name} is lifted\n"))?)
}

/// Repeating a lift is how one confirms it. A misspelt name looks the same, so the freezes that
/// remain are named.
async fn confirm_absent(client: &Client, flags: &SettingsFlags, name: &str) -> anyhow::Result<()> {
    let absent = format!("there is no freeze named {name}");
    let windows = Api::<ChangeWindow>::all(client.clone());
    if get(&windows, name).await?.is_some() {
        bail!("{absent}: tidegate freeze did not write the ChangeWindow of that name");
    }
    for namespace in &flags
        .resolve(client)
        .await?
        .settings
        .settings()
        .policy_namespaces
    {
        let gates = Api::<PolicyGate>::namespaced(client.clone(), namespace);
        if get(&gates, name).await?.is_some() {
            bail!("{absent}: tidegate freeze did not write the gate {namespace}/{name}");
        }
    }
    confirm(client, Probe::Window, Effect::Opens, &absent).await?;
    let mut others = list(&windows, ListParams::default().labels(FREEZE)).await?;
    let now = cluster::now(client).await;
    others.retain(|window| window.spec.end.is_none_or(|end| end > now));
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().map(ResourceExt::name_any));
        warn(format!("these freezes remain: {}", names.join(", ")));
    }
    Ok(terminal::print(&format!(
        "{absent}, so it holds nothing\n"
    ))?)
}
