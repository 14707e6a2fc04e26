//! Users and groups in an LDAP directory.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use brine_sls::python::Regex;
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, Scope, SearchEntry, dn_escape, ldap_escape};
use serde::Deserialize;

use super::Verdict;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const INVALID_CREDENTIALS: u32 = 49;
const NO_SUCH_OBJECT: u32 = 32;

#[derive(Deserialize)]
pub struct Directory {
    #[serde(rename = "auth.ldap.uri")]
    uri: Option<String>,
    #[serde(rename = "auth.ldap.server")]
    server: String,
    #[serde(rename = "auth.ldap.port")]
    port: u16,
    #[serde(rename = "auth.ldap.tls")]
    tls: bool,
    #[serde(rename = "auth.ldap.starttls")]
    starttls: bool,
    #[serde(rename = "auth.ldap.no_verify")]
    no_verify: bool,
    #[serde(rename = "auth.ldap.anonymous")]
    anonymous: bool,
    #[serde(rename = "auth.ldap.basedn")]
    base: Option<String>,
    #[serde(rename = "auth.ldap.scope")]
    scope: u64,
    #[serde(rename = "auth.ldap.binddn")]
    bind_name: Option<String>,
    #[serde(rename = "auth.ldap.bindpw")]
    bind_password: Option<String>,
    #[serde(rename = "auth.ldap.filter")]
    user_filter: Option<String>,
    #[serde(rename = "auth.ldap.groupou")]
    group_unit: String,
    #[serde(rename = "auth.ldap.groupclass")]
    group_class: String,
    #[serde(rename = "auth.ldap.accountattributename")]
    account_attribute: String,
    #[serde(rename = "auth.ldap.groupattribute")]
    group_attribute: String,
    #[serde(rename = "auth.ldap.activedirectory")]
    is_active_directory: bool,
    #[serde(rename = "auth.ldap.persontype")]
    person_class: String,
    #[serde(rename = "auth.ldap.freeipa")]
    is_freeipa: bool,
    #[serde(rename = "auth.ldap.group_basedn")]
    group_base: Option<String>,
    #[serde(rename = "auth.ldap.group_filter")]
    group_filter: Option<String>,
}

impl Directory {
    /// The password is not empty, which a directory would take as a wish to stay anonymous.
    pub async fn check(&self, user: &str, password: &str) -> Result<Verdict> {
        // Directories ignore such spaces, and the rules do not.
        if user.trim() != user {
            return Ok(None);
        }
        let mut ldap = self.connect().await?;
        let is_searcher = self.bind_searcher(&mut ldap, user).await?;
        let name = if is_searcher || (self.anonymous && self.user_filter.is_some()) {
            let Some(name) = self.find_user(&mut ldap, user).await? else { return Ok(None) };
            name
        } else {
            let template = self.bind_name.as_ref().filter(|name| name.contains("username"));
            let template =
                template.context("set `auth.ldap.bindpw`, or put `{{ username }}` in `auth.ldap.binddn`")?;
            fill(template, &dn_escape(user))?
        };
        let bound = ldap.simple_bind(&name, password).await?;
        if bound.rc == INVALID_CREDENTIALS {
            return Ok(None);
        }
        bound.success()?;
        self.bind_searcher(&mut ldap, user).await?;
        let groups = self.groups(&mut ldap, user).await.context("cannot search for groups")?;
        _ = ldap.unbind().await;
        Ok(Some(groups))
    }

    async fn connect(&self) -> Result<Ldap> {
        let own = format!("{}://{}:{}", if self.tls { "ldaps" } else { "ldap" }, self.server, self.port);
        let mut trouble = anyhow!("`auth.ldap.uri` is blank");
        for url in self.uri.as_ref().filter(|uri| !uri.is_empty()).unwrap_or(&own).split_whitespace() {
            let settings = LdapConnSettings::new()
                .set_conn_timeout(CONNECT_TIMEOUT)
                .set_starttls(self.starttls)
                .set_no_tls_verify(self.no_verify);
            match LdapConnAsync::with_settings(settings, url).await {
                Ok((connection, ldap)) => {
                    tokio::spawn(connection.drive());
                    return Ok(ldap);
                }
                Err(error) => trouble = anyhow!("cannot connect to {url}: {error}"),
            }
        }
        Err(trouble)
    }

    /// Binds as the account for searches, and says whether there is one.
    async fn bind_searcher(&self, ldap: &mut Ldap, user: &str) -> Result<bool> {
        let password = self.bind_password.as_ref().filter(|password| !password.is_empty());
        let Some((name, password)) = self.bind_name.as_ref().zip(password) else { return Ok(false) };
        let bound = ldap.simple_bind(&fill(name, &dn_escape(user))?, password).await?;
        bound.success().context("the directory refuses `auth.ldap.binddn` with `auth.ldap.bindpw`")?;
        Ok(true)
    }

    fn base(&self) -> &str {
        self.base.as_deref().unwrap_or_default()
    }

    /// A name that fits several entries is nobody's.
    async fn find_user(&self, ldap: &mut Ldap, user: &str) -> Result<Option<String>> {
        let filter = self.user_filter.as_ref().filter(|filter| filter.contains("username"));
        let filter = filter.context("`auth.ldap.filter` must have `{{ username }}` in it")?;
        let scope = match self.scope {
            0 => Scope::Base,
            1 => Scope::OneLevel,
            _ => Scope::Subtree,
        };
        let mut found = self.search(ldap, self.base(), scope, &fill(filter, &ldap_escape(user))?).await?;
        Ok(found.pop().filter(|_| found.is_empty()).map(|entry| entry.dn))
    }

    async fn groups(&self, ldap: &mut Ldap, user: &str) -> Result<Vec<String>> {
        let Self { account_attribute, group_attribute, group_class, .. } = self;
        let of_class = |class| format!("(&({account_attribute}={})(objectClass={class}))", ldap_escape(user));
        let mut groups = Vec::new();
        if self.is_active_directory {
            let people =
                self.search(ldap, self.base(), Scope::Subtree, &of_class(&self.person_class)).await?;
            let [person] = &people[..] else { return Ok(groups) };
            let filter = format!("(&(member={})(objectClass={group_class}))", ldap_escape(&person.dn));
            for group in self.search(ldap, self.base(), Scope::Subtree, &filter).await? {
                groups.extend(values(&group, "cn").take(1).map(str::to_owned));
            }
        } else if self.is_freeipa {
            let search = self.group_base.as_ref().zip(self.group_filter.as_ref());
            let (base, filter) =
                search.context("FreeIPA needs `auth.ldap.group_basedn` and `group_filter`")?;
            for group in self.search(ldap, base, Scope::Subtree, &fill(filter, &ldap_escape(user))?).await? {
                let mut members = values(&group, account_attribute).chain(values(&group, group_attribute));
                groups.extend(
                    members.any(|member| own_name(member) == user).then(|| own_name(&group.dn).into()),
                );
            }
        } else {
            let unit =
                if self.group_unit.is_empty() { String::new() } else { format!("ou={},", self.group_unit) };
            for entry in
                self.search(ldap, &(unit + self.base()), Scope::Subtree, &of_class(group_class)).await?
            {
                // With a class of users for `groupclass`, the entry is the user's own and lists the groups.
                let listed = values(&entry, group_attribute).filter(|_| own_name(&entry.dn) == user);
                let has_user = values(&entry, account_attribute).any(|member| member == user);
                let own = values(&entry, "cn").take(has_user.into());
                groups.extend(own.chain(listed.map(own_name)).map(str::to_owned));
            }
        }
        Ok(groups)
    }

    async fn search(
        &self,
        ldap: &mut Ldap,
        base: &str,
        scope: Scope,
        filter: &str,
    ) -> Result<Vec<SearchEntry>> {
        let wanted = ["cn", &self.account_attribute, &self.group_attribute];
        let found = ldap.search(base, scope, filter, wanted).await?;
        if found.1.rc == NO_SUCH_OBJECT {
            return Ok(Vec::new());
        }
        Ok(found.success()?.0.into_iter().map(SearchEntry::construct).collect())
    }
}

/// Puts a name, escaped for its place, where a setting has `{{ username }}`.
fn fill(template: &str, name: &str) -> Result<String> {
    Ok(Regex::new(r"\{\{\s*username\s*\}\}")?.sub(&name.replace('\\', r"\\"), template, 0)?)
}

fn values<'a>(entry: &'a SearchEntry, attribute: &'a str) -> impl Iterator<Item = &'a str> {
    let named = entry.attrs.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(attribute));
    named.flat_map(|(_, values)| values).map(String::as_str)
}

/// `ops` in `cn=ops,ou=Groups`.
fn own_name(distinguished: &str) -> &str {
    let first = distinguished.split(',').next().unwrap_or_default();
    first.split_once('=').map_or(first, |(_, name)| name)
}
