//! `basicAuth`. No message here quotes the Secret.

use std::collections::BTreeMap;

use rsedge_table::Filter;
use rsedge_table::filter::{BasicAuth, PasswordHash};

use super::{Reader, values};
use crate::Key;
use crate::diagnostic::Problem;
use crate::objects::traefik::middleware as spec;

const CURE: &str = "Write it with `htpasswd -nB`";

impl Reader<'_, '_> {
    pub(super) fn basic_auth(&mut self, spec: &spec::BasicAuth) -> Result<(), Problem> {
        let secret = self.key.sibling(values::non_empty(&spec.secret).ok_or_else(|| values::missing("secret"))?);
        // Browsers and password managers have filed their passwords under this realm.
        let realm = values::non_empty(&spec.realm).unwrap_or("traefik").replace('\\', r"\\").replace('"', "\\\"");
        let user_header =
            values::non_empty(&spec.header_field).map(|name| values::free_header_name("headerField", name));
        let filter = BasicAuth {
            users: self.users(&secret)?,
            challenge: values::header_value("realm", &format!("Basic realm=\"{realm}\""))?,
            user_header: user_header.transpose()?,
            hide_credentials: spec.remove_header,
        };
        self.filters.push(Filter::BasicAuth(filter.into()));
        Ok(())
    }

    fn users(&mut self, secret: &Key) -> Result<BTreeMap<String, PasswordHash>, Problem> {
        let data = &self.translation.secret(secret)?.0;
        if let (Some(user), Some(password)) = (data.get("username"), data.get("password")) {
            return Ok([(String::from_utf8_lossy(user).into(), PasswordHash::Plain(password.clone()))].into());
        }
        let [file] = data.values().collect::<Vec<_>>()[..] else {
            return Err(Problem::new(
                format!("Secret {secret} has {} keys", data.len()),
                "Give it one key of htpasswd lines, or the keys username and password",
            ));
        };

        let (mut users, mut first_fault) = (BTreeMap::new(), None);
        let text = String::from_utf8_lossy(file);
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        for (line, number) in lines {
            let fields = line.split_once(':').ok_or("there is no colon");
            match fields.and_then(|(user, hash)| Ok((user, PasswordHash::parse(hash)?))) {
                Ok((user, hash)) => drop(users.insert(user.to_owned(), hash)),
                Err(fault) => drop(first_fault.get_or_insert(format!("line {number} of Secret {secret}: {fault}"))),
            }
        }
        if users.is_empty() {
            return Err(Problem::new(first_fault.unwrap_or_else(|| format!("Secret {secret} has no users")), CURE));
        }
        if let Some(fault) = first_fault {
            self.warn(Problem::new(fault, CURE), "The user of such a line cannot sign in");
        }
        Ok(users)
    }
}
