//! What would be served, ignored or refused, grouped by cause.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::diagnostic::one_line;
use crate::objects::Kind;
use crate::objects::traefik::CustomKind;
use crate::{Builder, Diagnostic, Key, Severity, Store};

/// How many objects of one finding the text names. The JSON has them all.
const NAMED_OBJECTS: usize = 5;

#[derive(Default, Serialize)]
pub struct Report {
    /// The objects with at least one route that is not refused.
    served: BTreeSet<Object>,
    ignored: Vec<Finding>,
    refused: Vec<Finding>,
    warnings: Vec<Finding>,
    /// References to what may well exist outside the files.
    notes: Vec<Finding>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Object {
    kind: &'static str,
    /// `namespace/name`.
    name: String,
}

#[derive(Serialize)]
struct Finding {
    cause: String,
    cure: String,
    objects: Vec<Affected>,
}

#[derive(Serialize)]
struct Affected {
    #[serde(flatten)]
    object: Object,
    effects: Vec<String>,
}

/// By cause and cure, then by object.
type Groups = BTreeMap<(String, String), BTreeMap<Object, Vec<String>>>;

impl Report {
    /// `is_partial` says that the store holds some files, and not all of a cluster.
    pub fn new(store: &Store, builder: &Builder, is_partial: bool) -> Self {
        let [mut refused, mut warnings, mut notes] = [(); 3].map(|()| Groups::new());
        let (mut broken, mut waiting) = (BTreeSet::new(), BTreeSet::new());
        for Diagnostic { object, severity, is_absence, cause, effect, cure } in builder.diagnostics(store) {
            let object =
                Object::new(object.kind, &Key { namespace: object.namespace.clone(), name: object.name.clone() });
            let is_note = is_partial && is_absence;
            if severity == Severity::Refused {
                if is_note { &mut waiting } else { &mut broken }.insert(object.clone());
            }
            let groups = match severity {
                _ if is_note => &mut notes,
                Severity::Refused => &mut refused,
                Severity::Warning => &mut warnings,
            };
            groups.entry((cause, cure)).or_default().entry(object).or_default().push(effect);
        }

        let mut report = Self {
            refused: findings(refused),
            warnings: findings(warnings),
            notes: findings(notes),
            ..Self::default()
        };
        report.served.extend(waiting.difference(&broken).cloned());
        report.served.extend(builder.serving().map(|(kind, key)| Object::new(kind, key)));
        report.ignored = findings(of_other_classes(store, builder));
        report
    }

    pub fn has_refusals(&self) -> bool {
        !self.refused.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Served: {}", count(self.served.iter()))?;
        self.served
            .iter()
            .try_for_each(|object| writeln!(f, "  {}", one_line(&format!("{} {}", object.kind, object.name))))?;
        for (title, verb, findings) in [
            ("Ignored", "leaves out", &self.ignored),
            ("Notes: not in these files, so taken to be in the cluster", "concerns", &self.notes),
            ("Warnings", "concerns", &self.warnings),
            ("Refused", "closes routes of", &self.refused),
        ] {
            if !findings.is_empty() {
                writeln!(f, "\n{title}")?;
            }
            for Finding { cause, cure, objects } in findings {
                writeln!(
                    f,
                    "  {}. This {verb} {}:",
                    one_line(cause),
                    count(objects.iter().map(|affected| &affected.object))
                )?;
                for Affected { object, effects } in objects.iter().take(NAMED_OBJECTS) {
                    writeln!(
                        f,
                        "    {}",
                        one_line(&format!("{} {}: {}", object.kind, object.name, effects.join("; ")))
                    )?;
                }
                if objects.len() > NAMED_OBJECTS {
                    writeln!(f, "    and {} more", objects.len() - NAMED_OBJECTS)?;
                }
                writeln!(f, "    Cure: {}.", one_line(cure))?;
            }
        }
        Ok(())
    }
}

impl Object {
    fn new(kind: &'static str, key: &Key) -> Self {
        Self { kind, name: key.to_string() }
    }
}

fn of_other_classes(store: &Store, builder: &Builder) -> Groups {
    let settings = builder.settings();
    let ingresses = store.ingresses.iter().map(|(key, ingress)| (Kind::Ingress.name(), key, &ingress.spec.class));
    let customs = CustomKind::ALL.iter().filter(|kind| kind.has_routes()).flat_map(|&kind| {
        store
            .customs
            .keys(kind, settings)
            .filter_map(move |key| Some((kind.names().0, key, &store.customs.get(kind, key, settings)?.class)))
    });

    let mut groups = Groups::new();
    for (kind, key, class) in
        ingresses.chain(customs).filter(|(_, _, class)| settings.dialect(class.as_deref()).is_none())
    {
        let finding = match class {
            Some(class) => (
                format!("the class {class} is not served"),
                format!("To serve it, list it with --ingress-class {class}"),
            ),
            None => ("objects without a class are not served".into(), "To serve them, add --serve-classless".into()),
        };
        groups.entry(finding).or_default().insert(Object::new(kind, key), vec!["It is not touched".into()]);
    }
    groups
}

/// The widest first.
fn findings(groups: Groups) -> Vec<Finding> {
    let finding = |((cause, cure), objects): (_, BTreeMap<_, _>)| Finding {
        cause,
        cure,
        objects: objects.into_iter().map(|(object, effects)| Affected { object, effects }).collect(),
    };
    let mut findings: Vec<_> = groups.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.objects.len()));
    findings
}

/// Such as "23 Ingresses and 1 IngressRoute".
fn count<'a>(objects: impl Iterator<Item = &'a Object>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    objects.for_each(|object| *counts.entry(object.kind).or_default() += 1);
    let phrase = |(kind, count): (&str, usize)| match count {
        1 => format!("1 {kind}"),
        _ => format!("{count} {kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
    };
    if counts.is_empty() { "nothing".into() } else { counts.into_iter().map(phrase).collect::<Vec<_>>().join(" and ") }
}
