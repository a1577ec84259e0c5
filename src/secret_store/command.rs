//! Runs the command of a `${cmd:…}`.

use std::collections::BTreeMap;

use super::keyring::TIMEOUT;
use crate::fault::{Code, Result};
use crate::process::{LaunchSpec, capture};
use crate::{home, os};

/// What a shell prints for `line`, without the last line breaks. `env` is that of whoever starts the server.
pub async fn output(line: &str, env: &BTreeMap<String, String>) -> Result<String> {
    let mut env = env.clone();
    // GnuPG would ask on that terminal, which a client is drawing on.
    env.remove("GPG_TTY");
    env.insert("PATH".into(), os::search_path(env.get("PATH").map(String::as_str)).into());
    let spec = LaunchSpec::new(Some("/bin/sh".into()), vec!["-c".into(), line.into()], home::dir(&env), env);
    // Neither the command nor its standard error is quoted, since either may hold a secret.
    let failed = |how: String| {
        let hint =
            "Run it in a terminal to see why. It cannot ask for anything here, so unlock its store first.";
        Code::StartFailed.fault(format!("its command {how}"), hint)
    };
    let output =
        capture::output(spec, &[], TIMEOUT, |_| ()).await.map_err(|error| failed(error.to_string()))?;
    let text = String::from_utf8(output).ok().filter(|text| !text.contains('\0'));
    match text
        .ok_or_else(|| failed("has printed something other than text".into()))?
        .trim_end_matches(['\r', '\n'])
    {
        "" => Err(failed("has printed nothing".into())),
        value => Ok(value.into()),
    }
}
