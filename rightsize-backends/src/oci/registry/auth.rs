//! Answers a registry's challenge, with the user's Docker login for that registry if there is one.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::DockerCredential;
use serde::Deserialize;
use ureq::http::header;

use super::session::{accepted, denied, unreachable};
use super::{Access, Session};
use crate::host::http::is_loopback;
use crate::oci::docker_config::Login;
use crate::{Failure, Result};

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// The value of the `Authorization` header that `challenge` asks for.
pub(super) fn answer(session: &Session, challenge: &str) -> Result<String> {
    let login = Login::find(session.name.registry());
    let (scheme, parameters) = parse(challenge);
    match (scheme.as_str(), &login.credential) {
        ("bearer", credential) => fetch_token(session, &parameters, credential.as_ref()),
        ("basic", Some(DockerCredential::UsernamePassword(user, password))) => {
            Ok(basic(user, password))
        }
        _ => Err(denied(&session.name)),
    }
}

fn fetch_token(
    Session { agent, name, access, is_insecure, .. }: &Session,
    parameters: &HashMap<String, String>,
    login: Option<&DockerCredential>,
) -> Result<String> {
    let is_local = is_loopback(&format!("http://{}/", name.registry()));
    let is_safe = |realm: &&String| {
        realm.starts_with("https://") || *is_insecure || is_local && is_loopback(realm)
    };
    let realm = parameters.get("realm").filter(is_safe).ok_or_else(|| {
        Failure::other(format!("`{}` names no token service with TLS", name.registry()))
    })?;
    let actions = match access {
        Access::Pull => "pull",
        Access::Push => "pull,push",
    };
    let scope = format!("repository:{}:{actions}", name.repository());
    let mut fields = vec![("scope", scope.as_str())];
    fields.extend(parameters.get("service").map(|service| ("service", service.as_str())));
    let response = match login {
        None => agent.get(realm).query_pairs(fields).call(),
        Some(DockerCredential::UsernamePassword(user, password)) => {
            let request = agent.get(realm).query_pairs(fields);
            request.header(header::AUTHORIZATION, basic(user, password)).call()
        }
        Some(DockerCredential::IdentityToken(token)) => {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "rightsize")]);
            fields.push(("refresh_token", token));
            agent.post(realm).send_form(fields)
        }
    };
    let mut body = accepted(name, response.map_err(|error| unreachable(name, &error))?)?;
    let content = body.read_to_vec().map_err(|error| unreachable(name, &error))?;
    let grant = serde_json::from_slice::<Grant>(&content).ok();
    let token = grant
        .and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
    token.map(|token| format!("Bearer {token}")).ok_or_else(|| denied(name))
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// Splits `Scheme key="value", key=value`, with the scheme and keys in lowercase.
fn parse(challenge: &str) -> (String, HashMap<String, String>) {
    let (scheme, mut rest) = challenge.trim().split_once(' ').unwrap_or((challenge.trim(), ""));
    let mut parameters = HashMap::new();
    while let Some((key, after)) = rest.split_once('=') {
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters
            .insert(key.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().to_owned());
        rest = after;
    }
    (scheme.to_ascii_lowercase(), parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_challenges_however_they_are_spaced_and_quoted() {
        let mut random = fastrand::Rng::with_seed(401);
        let values = ["https://a.example/token?x=1", "repository:a/b:pull,push", "plain", ""];
        for _ in 0..2000 {
            let (mut challenge, mut expected) = ("BEARER ".to_owned(), HashMap::new());
            for key in &["Realm", "service", "scope"][..random.usize(..4)] {
                let value = random.choice(values).unwrap();
                let quote = if value.contains(',') || random.bool() { "\"" } else { "" };
                let gap = if random.bool() { ", " } else { "," };
                challenge += &format!("{key}={quote}{value}{quote}{gap}");
                expected.insert(key.to_lowercase(), value.to_owned());
            }
            assert_eq!(parse(challenge.trim_end_matches([',', ' '])), ("bearer".into(), expected));
        }
    }
}
