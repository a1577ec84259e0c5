//! The profile for macOS's `sandbox-exec`. It is plain text, so its tests run on every system. It has never been run on a
//! Mac.

use std::ffi::OsString;

use super::rules::{Reach, Rules};

/// Everything is denied but this and the rules. No service is allowed that holds the user's data, such as the Keychain
/// or the pasteboard, or that starts programs.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.secure_kernel" "kern.usrstack64" "kern.version"
    "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
"#;
/// For checking certificates and for the settings of the network.
const NETWORK_SERVICES: &str = r#"(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;
const WHOLE_NETWORK: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
"#;

/// The arguments of `sandbox-exec` that come before the program. Each path is a parameter, so no path is read as a part
/// of the profile.
pub fn arguments(rules: &Rules) -> Vec<OsString> {
    let mut profile = BASE.to_owned();
    let mut parameters = Vec::new();
    for (paths, operations, filter) in [
        (&rules.list, "file-read-data", "literal"),
        (&rules.read, "file-read* file-map-executable", "subpath"),
        (&rules.write, "file-read* file-map-executable file-write* file-ioctl", "subpath"),
        (&rules.own, "file-read* file-map-executable file-write* network-bind network-outbound", "subpath"),
    ] {
        for path in paths {
            let name = format!("PATH_{}", parameters.len());
            profile += &format!("(allow {operations} ({filter} (param \"{name}\")))\n");
            parameters.push(OsString::from_iter([format!("-D{name}=").as_ref(), path.as_os_str()]));
        }
    }
    profile += &match rules.reach {
        Reach::Nothing => String::new(),
        Reach::Proxy(port) => {
            format!("{NETWORK_SERVICES}(allow network-outbound (remote ip \"localhost:{port}\"))\n")
        }
        Reach::Everything => format!("{NETWORK_SERVICES}{WHOLE_NETWORK}"),
    };
    [vec!["-p".into(), profile.into()], parameters, vec!["--".into()]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_denies_by_default_and_holds_no_path() {
        let hostile = r#"/a")) (allow default) ;"#;
        let rules = Rules {
            read: vec![hostile.into()],
            write: vec!["/b".into()],
            reach: Reach::Proxy(8123),
            ..Rules::default()
        };
        let arguments = Vec::from_iter(arguments(&rules).into_iter().map(|it| it.into_string().unwrap()));
        assert_eq!(arguments[2..], [&format!("-DPATH_0={hostile}"), "-DPATH_1=/b", "--"]);
        let profile = &arguments[1];
        assert!(profile.starts_with("(version 1)\n(deny default)\n") && !profile.contains("allow default"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        let lines_with = |part| Vec::from_iter(profile.lines().filter(|line| line.contains(part)));
        assert_eq!(
            lines_with("network-outbound"),
            [r#"(allow network-outbound (remote ip "localhost:8123"))"#]
        );
        assert!(matches!(lines_with("file-write")[..], [line] if line.contains("PATH_1")));
    }
}
