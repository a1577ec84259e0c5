//! What may be a secret in a server's command and environment. Nothing tells which values are, so nearly all count.

use std::borrow::Cow;

use super::name;
use crate::config::variables::is_base;
use crate::secrets::parts;

/// Leaves out flags, the server's name, and the variables that every server gets, except for the logins in those.
pub fn of<'a>(
    mut command: Vec<String>,
    variables: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>,
) -> Vec<String> {
    let name = command.remove(name::position(&command));
    let (base, own): (Vec<_>, Vec<_>) = variables.partition(|(name, _)| is_base(name));
    let public =
        base.iter().flat_map(|(name, value)| parts::of_public(name, value)).chain(parts::of_urls(&name));
    let private = own.iter().map(|(_, value)| value.as_ref()).chain(command.iter().map(String::as_str));
    let secrets = private.flat_map(parts::of_private).chain(public).filter(|it| !it.starts_with("--"));
    secrets.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::Secrets;

    #[test]
    fn a_secret_is_found_within_a_longer_value_and_a_host_is_none() {
        for (name, value) in [
            ("HTTPS_PROXY", "http://me:made-up@example.com:3128"),
            ("REMOTE", "https://made-up@example.com/repository"),
            ("ENDPOINT", "https://example.com/?a=1&key=made-up&b=2"),
            ("HEADERS", r#"{"Authorization": "Bearer made-up", "Accept": "*/*"}"#),
            ("AUTHORIZATION", "ApiKey made-up"),
            ("OPTIONS", "--header X-Key:made-up --verbose"),
        ] {
            let secrets = of(vec!["server".into()], [(name.into(), value.into())].into_iter());
            let redacted = Secrets::new(&secrets).redact("server: example.com refuses made-up");
            assert_eq!(redacted, "server: example.com refuses [redacted]", "{value}");
        }
    }
}
