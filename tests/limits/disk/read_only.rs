//! The state directory turns read-only, by its mount or by its modes.

use serde_json::json;

use super::Installation;
use crate::harness::processes::assert_gone;
use crate::harness::{assert_has, assert_mentions};

/// A disk with files open for writing cannot be remounted, so a read-only view is mounted over it.
const MOUNT: &str =
    r#"s=$CHAT_LOOP_LOCAL_TOOLS_STATE_DIR; mount --bind "$s" "$s" && mount -o remount,bind,ro "$s""#;
const CHMOD: &str = r#"chmod -R a-w "$CHAT_LOOP_LOCAL_TOOLS_STATE_DIR""#;
const WAYS: [(&str, &str); 2] = [(MOUNT, "Read-only file system"), (CHMOD, "Permission denied")];

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn status_works_and_a_command_that_must_write_changes_nothing() {
    for (script, cause) in WAYS {
        let it = Installation::running();
        it.shell(r#"rmdir "$CHAT_LOOP_LOCAL_TOOLS_STATE_DIR/profiles""#);
        it.shell(script);
        for action in ["disable", "remove"] {
            assert_mentions(it.exits(5, &[action, "t"]), &["IO_ERROR", cause]);
        }
        assert_has(
            &it.exits(0, &["status", "t"]),
            json!({"results": [{"after": "RUNNING", "enabled": true}]}),
        );
        it.client().assert_echoes("t");
    }
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn a_running_tool_is_stopped_although_its_marker_cannot_be_removed() {
    for (script, _) in WAYS {
        for command in [&["stop", "t"][..], &["shutdown"]] {
            let it = Installation::running();
            let server = [it.server("t")];
            it.shell(script);
            assert_mentions(it.exits(0, command), &["PROCESS_TREE_GONE"]);
            assert_gone(&server);
            assert_has(&it.exits(0, &["status", "t"]), json!({"results": [{"after": "STOPPED"}]}));
        }
    }
}

#[test]
#[ignore = "needs unshare, nsenter and user namespaces"]
fn status_stop_and_shutdown_work_with_no_supervisor() {
    for (script, _) in WAYS {
        let it = Installation::running();
        it.exits(0, &["enable", "t", "--on-demand"]);
        it.exits(0, &["shutdown"]);
        it.shell(script);
        assert_has(&it.exits(0, &["status", "t"]), json!({"results": [{"after": "STOPPED"}]}));
        assert_mentions(
            it.exits(0, &["stop", "t", "--request-id", "r"]),
            &["ALREADY_STOPPED", "not on hold"],
        );
        it.exits(0, &["shutdown"]);
    }
}
