//! Which proxy a download takes. ureq's own choice ignores the scheme, and puts `ALL_PROXY` first.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::{Proxy, ProxyProtocol};

use crate::{Failure, Result};

/// `variable` reads the environment.
pub(super) fn choose(
    host: &str,
    is_secure: bool,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>> {
    let setting = |name: &str| {
        let values = [variable(name), variable(&name.to_lowercase())].into_iter().flatten();
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    };
    let exceptions = setting("NO_PROXY").unwrap_or_default().to_lowercase();
    let exceptions: Vec<_> = exceptions.split([',', ' ']).filter(|it| !it.is_empty()).collect();
    if exceptions.iter().any(|exception| covers(exception, host)) {
        return Ok(None);
    }
    let names: &[&str] = if is_secure {
        &["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"]
    } else {
        &["HTTP_PROXY", "ALL_PROXY"]
    };
    let Some((name, url)) = names.iter().find_map(|name| Some((name, setting(name)?))) else {
        return Ok(None);
    };
    // It may hold a password, so no message shows it.
    with_exceptions(&url, &exceptions).map(Some).ok_or_else(|| {
        Failure::other(format!("`{name}` is not the URL of an HTTP proxy"))
            .with_hint(format!("set `HTTPS_PROXY=http://HOST:PORT`, or add `{host}` to `NO_PROXY`"))
    })
}

/// As for Docker, a name covers those below it, and an address may be a range.
fn covers(exception: &str, host: &str) -> bool {
    if let (Ok(range), Ok(address)) = (exception.parse::<IpNet>(), host.parse::<IpAddr>()) {
        return range.contains(&address);
    }
    let domain = domain_of(exception);
    exception == "*" || host == exception || host == domain || host.ends_with(&format!(".{domain}"))
}

fn domain_of(exception: &str) -> &str {
    exception.split(':').next().unwrap_or_default().trim_start_matches(['*', '.'])
}

/// The exceptions hold for redirects and token services too.
fn with_exceptions(url: &str, exceptions: &[&str]) -> Option<Proxy> {
    let is_http = |it: &Proxy| matches!(it.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let plain = Proxy::new(url).ok().filter(is_http)?;
    let mut proxy = Proxy::builder(plain.protocol()).host(plain.host()).port(plain.port());
    if let Some(user) = plain.username() {
        proxy = proxy.username(user).password(plain.password().unwrap_or_default());
    }
    for domain in exceptions.iter().map(|it| domain_of(it)).filter(|it| !it.is_empty()) {
        proxy = proxy.no_proxy(domain).no_proxy(&format!(".{domain}"));
    }
    proxy.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(host: &str, settings: &[(&str, &str)]) -> Result<Option<String>> {
        let variable = |name: &str| Some(settings.iter().find(|it| it.0 == name)?.1.to_owned());
        Ok(choose(host, true, variable)?.map(|proxy| format!("{}:{}", proxy.host(), proxy.port())))
    }

    #[test]
    fn the_schemes_own_proxy_comes_first() {
        let all = [("ALL_PROXY", "socks5://all:1"), ("https_proxy", " http://u:p@own:2 ")];
        assert_eq!(chosen("r.example", &all).unwrap().unwrap(), "own:2");
        let blank = [("HTTPS_PROXY", ""), ("all_proxy", "all:1")];
        assert_eq!(chosen("r.example", &blank).unwrap().unwrap(), "all:1");
    }

    #[test]
    fn exceptions_are_read_as_people_write_them() {
        let settings =
            [("HTTPS_PROXY", "p:1"), ("no_proxy", "Corp.example, .inner:5000,10.0.0.0/8 *.star")];
        let is_direct = |host| chosen(host, &settings).unwrap().is_none();
        assert!(
            ["corp.example", "r.corp.example", "r.inner", "10.1.2.3", "a.star"].map(is_direct)
                == [true; 5]
        );
        assert!(["notcorp.example", "11.1.2.3"].map(is_direct) == [false; 2]);
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
        let error = chosen("r.example", &[("ALL_PROXY", "socks5://u:secret@p:1")]).unwrap_err();
        assert!(error.message.contains("`ALL_PROXY`") && !error.to_string().contains("secret"));
    }
}
