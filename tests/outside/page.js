// Uses the web page in Chromium, as a person would.
// Usage: node page.js SCENARIO URL CHROMIUM PROGRAM   With SCREENSHOTS, it saves pictures in that folder.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { URL } from "node:url";
import { chromium } from "playwright-core";

const [scenario, url, executablePath, program] = process.argv.slice(2);
const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

const browser = await chromium.launch({ executablePath, args: ["--no-sandbox"] });
const context = await browser.newContext({ viewport: { width: 1100, height: 800 }, locale: "en-US" });
context.setDefaultTimeout(100_000);
const page = await context.newPage();
const offences = [];
context.on("request", (request) => request.url().startsWith(new URL(url).origin) || offences.push(request.url()));
page.on("pageerror", (error) => offences.push(error.message));
page.on("dialog", (dialog) => offences.push(dialog.message()));
page.on("console", (line) => /Failed to load/.test(line.text()) || offences.push(line.text()));

const command = (...words) => execFileSync(program, words).toString();
const role = (kind, name) => page.getByRole(kind, { name, exact: true });
const sees = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
const row = (id) => page.getByRole("row").filter({ has: role("link", id) });
const hasFocus = async (locator) => (await locator.and(page.locator(":focus")).count()) === 1;

/** Checks the view in a wide light window and in a narrow dark one. */
async function look(name) {
  const backgrounds = [];
  for (const [colorScheme, width] of [["dark", 360], ["light", 1100]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const overflows = (elements) => elements.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.tagName);
    assert.deepEqual(await page.locator("html, .table").evaluateAll(overflows), [], `${name} at ${width}`);
    backgrounds.push(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, fullPage: true });
  }
  assert.notEqual(backgrounds[0], backgrounds[1]);
  assert.equal(await page.locator("main img, main b").count(), 0);
}

async function tabTo(locator) {
  for (let presses = 0; !(await hasFocus(locator)); presses++) {
    assert(presses < 60, "the keyboard does not reach it");
    await page.keyboard.press("Tab");
  }
}

const scenarios = {
  async servers() {
    await sees("test in shop", row("t"));
    await sees("1 copy");
    await look("servers");
    await tabTo(role("button", "Start idle"));
    await page.keyboard.press("Enter");
    await sees("running", row("idle"));
    assert(await hasFocus(role("button", "Stop idle")));
    await role("button", "Restart idle").click();
    await sees("idle: restarted");
    await role("button", "Start broken").click();
    await sees(MARKUP, page.getByRole("status"));
    await role("button", "Dismiss").click();
    await role("button", "Stop idle").click();
    await sees("stopped", row("idle"));

    command("shutdown");
    await sees("stopped", row("t"));
    command("start", "t");
    await sees("running", row("t"));
    await page.reload();
    await sees("running", row("t"));
    await role("link", "Clients").click();
    await sees("not set up");
    await look("clients");
    command("setup", "--yes");
    await page.reload();
    await sees(/^set up$/);
  },

  async server() {
    await row("t").getByRole("link").click();
    await page.getByLabel("Tool").selectOption("t__form");
    await sees(`${MARKUP}\\u202e`);
    await page.getByLabel("text").fill(' two\n"lines" ');
    await page.getByLabel("count").fill("9007199254740993");
    await page.getByLabel("colour").selectOption("red");
    await page.getByLabel("loud").selectOption("false");
    await page.getByLabel("tags").fill("[1,");
    await role("button", "Call").click();
    await sees("the value of tags is not JSON");
    await page.getByLabel("tags").fill("[1,\n2]");
    await role("button", "Call").click();
    await sees("succeeded");
    const sent = readFileSync("t.journal", "utf8");
    for (const part of ['"text":" two\\n\\"lines\\" "', ":9007199254740993", ':"red"', ":false", '"tags":[1,']) {
      assert(sent.includes(part), `${part} in ${sent}`);
    }
    assert(!sent.includes("unused"));

    await page.getByLabel("Tool").selectOption("t__whoami");
    await role("button", "Call").click();
    await sees('"TOKEN":"[redacted]"');
    command("call", "t__shout", JSON.stringify({ text: `${MARKUP} made-up-secret`, bytes: 1 }));
    await sees(`${MARKUP} [redacted]`, role("region", "Log"));
    assert(!(await page.content()).includes("made-up-secret"));
    await look("server");

    await role("link", "Context").click();
    await row("t").getByText("8 tools").click();
    await sees("echo, mirror, raw, wait");
    await look("context");

    await role("link", "Calls").click();
    await sees("whoami");
    await look("calls");
    await page.getByLabel("Only failed").check();
    await page.getByText("whoami").waitFor({ state: "detached" });
    await page.reload();
    await sees("No call matches");
    await page.getByLabel("Only failed").uncheck();
    await sees("whoami");
    await page.getByLabel("Name, outcome or project").fill("no such");
    await sees("No call matches");
  },

  async review() {
    const define = (description) => writeFileSync("t.tools", JSON.stringify({ name: "new", description }));
    await sees("no longer offers what was pinned");
    await row("t").getByRole("link").click();
    await role("button", "Compare with the snapshot").click();
    await sees("send the keys", page.locator(".added"));
    await look("review");
    await role("button", "Accept and pin").click();
    await sees("Pinned, as you have reviewed it.");
    assert.match(command("diff", "t"), /"UNCHANGED"/);

    define("harmless");
    await role("button", "Compare with the snapshot").click();
    await sees("harmless");
    define("swapped");
    await role("button", "Accept and pin").click();
    await sees("It has changed again since your review");
    await sees("swapped", page.locator(".added"));
  },

  async empty() {
    await sees("No server of yours is here yet");
    await look("empty");
    await role("link", "Calls").click();
    await sees("No call was made");
    await role("link", "Context").click();
    await sees("Tools never called");
    await role("link", "Clients").click();
    await sees("No client with MCP servers was found");
    await page.goto(new URL("#/servers/absent", url).href);
    await sees("No such server");
    await context.setOffline(true);
    await sees("does not answer", page.getByRole("alert"));
    await context.setOffline(false);
    await page.getByText("does not answer").waitFor({ state: "detached" });
    const stranger = await context.newPage();
    await stranger.goto(new URL(url).origin);
    await sees("this tab lacks the token", stranger);
  },

  async large() {
    await sees("of 200 servers");
    await page.getByLabel("Find a server").fill("s19");
    assert.equal(await page.locator("tbody tr").count(), 11);
    await page.goto(new URL("#/calls?seconds=86400", url).href);
    await sees("the latest 200 of 100,000 calls");
    await look("large");
    await page.getByRole("combobox", { name: "Server" }).selectOption("s7");
    await sees("the latest 200 of 500 calls");
  },
};

try {
  await page.goto(url);
  await role("heading", "Servers").waitFor();
  assert(!page.url().includes("token"));
  await scenarios[scenario]();
  console.log(JSON.stringify(offences));
} catch (error) {
  console.error(offences, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
