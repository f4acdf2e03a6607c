//! Headless Chromium, driven over the pipe of its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// This script runs before the page's own script, and notes all that goes wrong.
const WATCHER: &str = r#"
const mishaps = [];
window.onerror = window.alert = (message) => mishaps.push(String(message));
document.addEventListener("securitypolicyviolation", (event) => mishaps.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const texts = (selector) => all(selector).map((node) => node.textContent);
const column = (key) => texts(`.${key}-cell`);
const press = (key) => one('#list').dispatchEvent(new KeyboardEvent('keydown', { key }));
const isInView = (node) => {
  const { left, top, bottom } = node.getBoundingClientRect();
  return [top + 2, bottom - 2].every((y) => node.contains(document.elementFromPoint(left + 9, y)));
};
const shown = () => one('#detail p').textContent;
const enter = (selector, value, event) => Object.assign(one(selector), { value }).dispatchEvent(new Event(event));
"#;

pub(crate) struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    /// The address of `page.html`.
    page: String,
}

impl Browser {
    /// A browser with a window 1280 pixels wide, and `page` as a file.
    pub(crate) fn start(sandbox: &Sandbox, page: &str) -> Browser {
        let mut command = sandbox.write("page.html", page).command(
            "((EUID)) || root=--no-sandbox
             exec timeout 120 chromium $root --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
               --disable-background-networking --disable-component-update --user-data-dir=\"$(mktemp -d -p .)\" \
               --window-size=1280,900 --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1",
        );
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (answers, page) = (BufReader::new(process.stdout.take().unwrap()), sandbox.path("page.html"));
        let mut browser =
            Browser { process, answers, session: Value::Null, page: format!("file://{}", page.display()) };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = browser
            .call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"]
            .take();
        browser.call("Page.enable", json!({}));
        browser.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": WATCHER }));
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params, "sessionId": self.session });
        request.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        write!(self.process.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        let mut messages =
            (&mut self.answers).split(0).map(|it| serde_json::from_slice::<Value>(&it.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).expect("Chromium has ended")["result"].take()
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true }),
        )
    }

    /// Waits until a document is loaded whose address starts with `scheme`.
    fn wait_for(&mut self, scheme: &str) {
        let is_there = format!("location.href.startsWith('{scheme}') && document.readyState === 'complete'");
        while self.evaluate(&is_there)["result"]["value"] != true {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Leaves the page, and loads it anew at `fragment`.
    pub(crate) fn visit(&mut self, fragment: &str) {
        self.leave();
        self.call("Page.navigate", json!({ "url": format!("{}#{fragment}", self.page) }));
        self.wait_for("file:");
    }

    /// Gives the page a window of this `width`, and 800 pixels high.
    pub(crate) fn resize(&mut self, width: u32) {
        let metrics = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Presses `key` as a user does, wherever the focus is.
    pub(crate) fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({ "type": "rawKeyDown", "key": key }));
    }

    pub(crate) fn leave(&mut self) {
        self.call("Page.navigate", json!({ "url": "about:blank" }));
        self.wait_for("about:");
    }

    pub(crate) fn go_back(&mut self) {
        self.evaluate("history.back()");
        self.wait_for("file:");
    }

    /// What the function body `script` returns. Nothing may have gone wrong on the page.
    pub(crate) fn run(&mut self, script: &str) -> Value {
        let mut answer =
            self.evaluate(&format!("(async () => [await (async () => {{ {script} }})(), mishaps])()"));
        assert_eq!(answer["result"]["value"][1], json!([]), "{answer}");
        answer["result"]["value"][0].take()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        self.process.wait().ok();
    }
}

/// Opens `page` at `fragment`, and gives what the function body `script` returns there.
pub(crate) fn open(sandbox: &Sandbox, page: &str, fragment: &str, script: &str) -> Value {
    let mut browser = Browser::start(sandbox, page);
    browser.visit(fragment);
    browser.run(script)
}
