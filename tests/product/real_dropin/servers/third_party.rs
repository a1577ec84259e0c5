//! Servers that drive a browser or a web service, which here are on loopback.

use serde_json::json;

use super::{Server, account};
use crate::harness::outside::{chromium, installed, npm_program};
use crate::harness::stand_in::{StandIn, json_response, response};

fn web_site() -> StandIn {
    let page = "<!doctype html><title>A page</title><link rel=icon href=data:,><h1>On loopback</h1>";
    StandIn::start(move |_, _| response(200, "content-type: text/html\r\n", page))
}

#[test]
#[ignore = "needs @playwright/mcp and Chromium"]
fn playwright_is_the_same_through_us_and_leaves_no_browser() {
    let (site, chromium) = (web_site(), chromium());
    let args = ["--headless", "--isolated", "--no-sandbox", "--executable-path", &chromium];
    let server = Server::new(npm_program("playwright-mcp"), &args);
    // The names of the files that it saves snapshots in.
    Server { varies: Some(r"\d{4}-[\d-]+T[\d-]+Z"), uses_roots: true, ..server }.compare(
        &account(),
        |client| {
            client.call("browser_navigate", json!({"url": site.origin}), "A page");
            client.call("browser_snapshot", json!({}), "On loopback");
            client.call("browser_evaluate", json!({"function": "() => 1200 + 34"}), "1234");
        },
    );
}

#[test]
#[ignore = "needs chrome-devtools-mcp and Chromium"]
fn chrome_devtools_is_the_same_through_us_and_leaves_no_browser() {
    let (site, chromium) = (web_site(), chromium());
    let mut args = vec!["--headless", "--isolated", "--no-usage-statistics", "--executable-path", &chromium];
    // Chromium does not start as root otherwise.
    args.extend(rustix::process::geteuid().is_root().then_some("--chrome-arg=--no-sandbox"));
    let env = vec![("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1".into())];
    Server { env, uses_roots: true, ..Server::new(npm_program("chrome-devtools-mcp"), &args) }.compare(
        &account(),
        |client| {
            client.call("new_page", json!({"url": site.origin, "timeout": 120_000}), &site.origin);
            client.call("take_snapshot", json!({"pageId": 2}), "On loopback");
            client.call("evaluate_script", json!({"pageId": 2, "function": "() => 1200 + 34"}), "1234");
        },
    );
}

#[test]
#[ignore = "needs mcp-atlassian"]
fn atlassian_is_the_same_through_us_and_its_token_is_not_stored() {
    const TOKEN: &str = "made-up-jira-token";
    let jira = StandIn::start(|request, _| {
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            json_response(401, json!({}))
        } else if request.first_line.contains("/issue/DEMO-1?") {
            json_response(200, json!({"id": "1", "key": "DEMO-1", "fields": {"summary": "The door sticks"}}))
        } else {
            json_response(200, json!([]))
        }
    });
    let env = vec![
        ("JIRA_URL", jira.origin.clone()),
        ("JIRA_PERSONAL_TOKEN", TOKEN.into()),
        ("FASTMCP_CHECK_FOR_UPDATES", "off".into()),
        // A tool's definition lists the members of a set.
        ("PYTHONHASHSEED", "0".into()),
    ];
    let account = account();
    let server = Server::new(installed("atlassian/bin/mcp-atlassian"), &[]);
    // The times in its log.
    Server { env, varies: Some(r"\[[\d/]+ [\d:]+\]"), ..server }.compare(&account, |client| {
        client.call("jira_get_issue", json!({"issue_key": "DEMO-1"}), "The door sticks");
    });
    account.assert_not_stored(TOKEN);
}

#[test]
#[ignore = "needs figma-developer-mcp"]
fn figma_is_the_same_through_us() {
    let env = vec![("FIGMA_API_KEY", "made-up-figma-key".into()), ("DO_NOT_TRACK", "1".into())];
    Server { env, ..Server::new(npm_program("figma-developer-mcp"), &["--stdio"]) }.compare(
        &account(),
        |client| {
            // Its API cannot be pointed at a stand-in.
            client.call_fails("get_figma_data", json!({"fileKey": "no key"}), "fileKey");
        },
    );
}
