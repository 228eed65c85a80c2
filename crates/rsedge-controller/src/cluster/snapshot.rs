//! Reads a cluster once, and writes nothing to it.

use super::api::{self, Failure};
use super::watch::{self, Scope};
use super::{ConnectError, Selection, discovery, routing_scopes, secrets};
use crate::objects::traefik::Group;
use crate::objects::{Kind, Secret};
use crate::{Builder, Settings, Store};

/// The objects, and a builder that is up to date with them.
pub async fn snapshot(settings: Settings, selection: &Selection) -> Result<(Store, Builder), ConnectError> {
    let client = api::connect().await?;
    let failed =
        |verb, what: &str, failure: Failure| ConnectError::Read(failure.explain(verb, what, "Nothing was checked"));
    // The older group too, to say that it is ignored.
    let groups = [Group::Current, Group::Legacy];
    let served =
        discovery::kinds(&client, &groups).await.map_err(|failure| failed("list", "the API's groups", failure))?;

    let mut store = Store::default();
    for scope in routing_scopes(selection, &settings, &groups, None) {
        if matches!(scope.kind, Kind::Custom(..)) && !served.contains(&scope.kind) {
            continue;
        }
        let is_needed =
            !matches!(scope.kind, Kind::IngressClass | Kind::Custom(_, Group::Legacy)) || settings.legacy_group;
        match watch::list(&client, &scope).await {
            Ok((_, changes)) => store.apply(changes),
            Err(failure) if failure.code() == Some(404) || (failure.code() == Some(403) && !is_needed) => {}
            Err(failure) => return Err(failed("list", &scope.to_string(), failure)),
        }
    }

    let mut builder = Builder::new(settings);
    builder.update(&mut store);
    if builder.needs_nodes() {
        store.apply(
            watch::list(&client, &Scope::all(Kind::Node)).await.map_err(|failure| failed("list", "nodes", failure))?.1,
        );
    }
    // A Secret that has been read can lead to the next that a route names.
    loop {
        let named = builder.named_secrets().into_iter();
        let unread: Vec<_> =
            named.filter_map(|key| Some((key.clone(), store.secrets.unread_version(key)?.to_owned()))).collect();
        for (key, version) in &unread {
            let Secret { uid, data, .. } = secrets::get(&client, key)
                .await
                .map_err(|failure| failed("get", &format!("secrets ({key})"), failure))?;
            store.apply([crate::Change::secret(key.clone(), Secret { uid, version: version.clone(), data })]);
        }
        builder.update(&mut store);
        if unread.is_empty() {
            return Ok((store, builder));
        }
    }
}
