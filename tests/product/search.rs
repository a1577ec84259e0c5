//! Tools for searching, in place of all others.

use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, text_of};

#[test]
fn tools_are_found_and_called_under_the_rules_of_the_profile() {
    let world = World::new();
    let tool = |name, text| {
        json!({"name": name, "description": text, "inputSchema": {"type": "object"}}).to_string()
    };
    let tools = [
        tool("listOpenIssues", "Shows tickets"),
        tool("delete_issue", "Removes a ticket"),
        tool("forecast", "Tomorrow's weather"),
    ];
    world.write("t.tools", tools.join("\n"));
    world.on_demand("t", &[], "");
    world.store("profiles/p.toml", "search = true\ndeny = ['*delete*']\nask = ['t__forecast']");
    for era in Era::BOTH {
        let mut client = Client::spawn(world.command(&["mcp", "--profile", "p"])).introduced(era, json!({}));
        assert_eq!(client.listed("tools", "name"), ["search_tools", "call_tool"]);
        let mut search = |query| {
            let reply = client.call("search_tools", json!({"query": query}));
            assert_eq!(
                serde_json::from_str::<Value>(text_of(&reply)).unwrap(),
                reply["result"]["structuredContent"]
            );
            reply["result"]["structuredContent"]["tools"].clone()
        };
        assert_has(
            &search("listing the open ISSUE"),
            json!([{"name": "t__listOpenIssues", "inputSchema": {}}]),
        );
        assert_eq!((search("remove"), search("")), (json!([]), json!([])));
        assert_eq!(search("t__whoami")[0]["name"], "t__whoami");

        assert_eq!(client.text("call_tool", json!({"name": "t__echo", "arguments": {"text": "hi"}})), "hi");
        assert_eq!(client.text("call_tool", json!({"name": "t__forecast"})), "DENIED");
        for name in ["t__delete_issue", "call_tool"] {
            assert_mentions(
                client.call("call_tool", json!({"name": name})),
                &["UNKNOWN_TOOL", "search_tools"],
            );
        }
        for (name, arguments) in
            [("search_tools", json!({})), ("call_tool", json!({"name": "t__echo", "arguments": "{}"}))]
        {
            assert_eq!(client.text(name, arguments), "INVALID_ARGUMENT");
        }
    }
    assert_eq!(world.journal("t", "tools/call").len(), 2);

    let mut client =
        Client::spawn(world.command(&["mcp", "--profile", "p"])).introduced(Era::Handshake, json!({}));
    let arguments = r#"{"z":9007199254740993,"a":1.10}"#;
    client.write(format!(r#"{{"id":1,"method":"tools/call","params":{{"arguments":{{"arguments":{arguments},"name":"t__mirror"}},"name":"call_tool"}}}}"#));
    assert_mentions(client.line(), &[arguments]);
}

#[test]
fn a_brief_search_leaves_definitions_and_instructions_to_describe_tool() {
    let world = World::new();
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tool = |name, text| json!({"name": name, "description": text, "inputSchema": schema});
    let forecast = "Tells the weather. It looks three days ahead.";
    world.write("t.tools", format!("{}\n{}", tool("forecast", forecast), tool("change", "Makes weather")));
    world.on_demand("t", &["offers=all"], "");
    for era in Era::BOTH {
        let mut client =
            world.client_under("search = true\nsearch_detail = 'brief'\ndeny = ['*change']", era);
        assert_eq!(client.introduction["instructions"], Value::Null);
        assert_eq!(client.listed("tools", "name"), ["search_tools", "describe_tool", "call_tool"]);
        let found = client.call("search_tools", json!({"query": "weather"}));
        let lines = "t__forecast(city): Tells the weather.\n\
                     Before the first call to t, get its instructions from describe_tool.";
        assert_eq!((text_of(&found), &found["result"]["structuredContent"]), (lines, &Value::Null));
        assert_mentions(client.text("search_tools", json!({"query": "zzz"})), &["No tool matches"]);

        let described = client.call("describe_tool", json!({"name": "t__forecast"}));
        assert_eq!(text_of(&described).parse::<Value>().unwrap(), tool("t__forecast", forecast));
        assert_mentions(&described["result"]["content"][1], &["How to use t"]);
        for arguments in [json!({"name": "t__change"}), json!({})] {
            assert_eq!(client.text("describe_tool", arguments), "UNKNOWN_TOOL");
        }
    }
    assert!(world.journal("t", "").is_empty());
    let mut client = world.client_under("search_detail = 'brief'", Era::Handshake);
    assert!(client.lists("t__forecast") && client.introduction["instructions"].is_string());
}
