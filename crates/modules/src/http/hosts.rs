//! The hosts that `http` may reach, and the credentials for each.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use promptscript_core::{Failure, Fault, Json};
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use url::Url;

use crate::settings::Table;
use crate::web;

const TIMEOUT: Duration = Duration::from_secs(120);

/// One entry of `hosts`.
pub struct Allowed {
    name: Pattern,
    port: Option<u16>,
    /// Whether it may be on this machine or its network.
    private: bool,
    pub key_env: Option<String>,
    header: Option<HeaderName>,
    /// One for `http` and one for `https`, as only the second needs certificates.
    clients: [OnceLock<Result<Client, Failure>>; 2],
}

/// A host's name. With a leading dot it stands for every name under that domain.
#[derive(Clone)]
struct Pattern(String);

impl Pattern {
    fn matches(&self, host: &str) -> bool {
        if self.0.starts_with('.') { host.ends_with(&self.0) } else { host == self.0 }
    }
}

impl Allowed {
    /// Reads `"host"`, or a table with `host` and more.
    pub fn read(entry: Json) -> Result<Self, Fault> {
        let entry = if entry.is_string() { serde_json::json!({ "host": entry }) } else { entry };
        Table::read("an entry of `hosts` in [modules.http]".into(), &entry, |table| {
            let written: String = table.get("host")?.unwrap_or_default();
            let (wild, rest) = written.strip_prefix("*.").map_or(("", written.as_str()), |rest| (".", rest));
            let url = Url::parse(&format!("http://{rest}")).ok().filter(|_| !rest.contains(['/', '@', '*', '?', '#']));
            let form = || format!("`{written}` is not like api.example.com, *.example.com or 127.0.0.1:8080");
            let url = url.ok_or_else(|| table.invalid("host", form()))?;
            let header = table.get::<String>("header")?.map(HeaderName::try_from).transpose();
            Ok(Self {
                name: Pattern(format!("{wild}{}", url.host_str().unwrap_or_default())),
                port: url.port().or(rest.ends_with(":80").then_some(80)),
                private: table.get("private")?.unwrap_or(match url.host() {
                    Some(url::Host::Ipv4(address)) => !is_public(address.into()),
                    Some(url::Host::Ipv6(address)) => !is_public(address.into()),
                    _ => promptscript_net::is_loopback(&url),
                }),
                key_env: table.get("key_env")?,
                header: header.map_err(|why| table.invalid("header", why))?,
                clients: Default::default(),
            })
        })
    }

    pub fn admits(&self, url: &Url) -> bool {
        self.name.matches(url.host_str().unwrap_or_default())
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    pub fn client(&self, url: &Url) -> Result<Client, Failure> {
        let build = || {
            let builder = promptscript_net::client(url).timeout(TIMEOUT);
            web::build(if self.private { builder } else { builder.dns_resolver(PublicOnly(self.name.clone())) })
        };
        self.clients[usize::from(url.scheme() == "https")].get_or_init(build).clone()
    }

    /// The header that carries this host's key, which never crosses the internet unencrypted.
    pub fn credential(&self, url: &Url) -> Result<Option<(HeaderName, HeaderValue)>, Failure> {
        let Some(variable) = &self.key_env else { return Ok(None) };
        if url.scheme() != "https" && !self.private {
            return Err(super::forbidden(format!("the key in {variable} is only sent over https")));
        }
        let key = web::secret(variable)?;
        let value = HeaderValue::try_from(if self.header.is_some() { key } else { format!("Bearer {key}") });
        let mut value = value.map_err(|_| format!("{variable} holds characters that a header cannot carry"))?;
        value.set_sensitive(true);
        Ok(Some((self.header.clone().unwrap_or(AUTHORIZATION), value)))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} leads to a private address: if that is intended, give its entry in `hosts` the setting `private = true`")]
pub struct PrivateAddress(String);

/// Checks the very addresses that are connected to, so that a name cannot change in between.
struct PublicOnly(Pattern);

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        // Any other name is that of a proxy, which the operator chose.
        let guarded = self.0.matches(name.as_str());
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if guarded && !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(PrivateAddress(name.as_str().into()).into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let reserved_or_shared = matches!(v4.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || reserved_or_shared)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 carries an IPv4 address in its last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(std::net::Ipv4Addr::from(v6.to_bits() as u32).into()),
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}
