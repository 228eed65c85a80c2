//! Traefik's custom resources.

use std::collections::{BTreeMap, HashSet};

use crate::Key;
use crate::objects::traefik::{Custom, CustomKind, Group};

#[derive(Default)]
pub(crate) struct Customs {
    objects: BTreeMap<CustomKind, BTreeMap<Key, BTreeMap<Group, Custom>>>,
    touched: HashSet<(CustomKind, Key)>,
}

impl Customs {
    pub(crate) fn get(&self, kind: CustomKind, key: &Key) -> Option<&Custom> {
        self.objects.get(&kind)?.get(key)?.values().next()
    }

    /// In order.
    pub(crate) fn keys(&self, kind: CustomKind) -> impl Iterator<Item = &Key> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::keys)
    }

    pub(super) fn set(&mut self, kind: CustomKind, group: Group, key: Key, custom: Option<Custom>) {
        let of_kind = self.objects.entry(kind).or_default();
        let groups = of_kind.entry(key.clone()).or_default();
        if groups.get(&group) != custom.as_ref() {
            groups.remove(&group);
            groups.extend(custom.map(|custom| (group, custom)));
            self.touched.insert((kind, key.clone()));
        }
        if groups.is_empty() {
            of_kind.remove(&key);
        }
    }

    pub(super) fn take_touched(&mut self) -> HashSet<(CustomKind, Key)> {
        std::mem::take(&mut self.touched)
    }
}
