//! Chromium, driven through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium wants the pipe on descriptors 3 and 4, and exits when it closes. The time limit ends a test that hangs.
const START: &str = "exec timeout 120 chromium-headless-shell --remote-debugging-pipe --single-process --no-zygote \
                     --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking \
                     --no-proxy-server \
                     '--host-resolver-rules=MAP * ~NOTFOUND' --user-data-dir=\"$HOME\" 3<&0 4>&1 \
                     >/dev/null 2>&1";

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
    _home: TempDir,
}

impl Browser {
    pub fn open(page: &Path, width: u32) -> Browser {
        let (home, mut command) = (TempDir::new().unwrap(), Command::new("sh"));
        command.args(["-c", START]).envs([("HOME", home.path()), ("TMPDIR", home.path())]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Browser { child, answers, session: None, events: Vec::new(), _home: home };

        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            Some(browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take());
        for domain in ["Log", "Network", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.call("Page.navigate", json!({"url": url::Url::from_file_path(page).unwrap().as_str()}));
        while browser.evaluate("location.protocol == 'file:' && document.readyState == 'complete'") != true {}
        browser
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let mut answer: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium is not on PATH, or has stopped"))
                    .unwrap();
            match answer.get("id") {
                Some(_) => return answer["result"].take(),
                None => self.events.push(answer),
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"]
            .take()
    }

    /// Of the elements that can be seen.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("Array.from(document.querySelectorAll({}))", json!(selector));
        let texts =
            format!("{all}.filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\\s+/g, ' ').trim())");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Presses a key for each character.
    pub fn type_in(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("document.querySelector({}).focus()", json!(selector)));
        for c in text.chars() {
            self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "text": c}));
        }
    }

    /// The page asked for nothing but itself, broke no policy, threw nothing, and fits the window.
    pub fn assert_sound(&mut self) {
        assert_eq!(self.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
        let of = |method: &str| Vec::from_iter(self.events.iter().filter(|event| event["method"] == method));
        assert_eq!(of("Network.requestWillBeSent").len(), 1);
        assert_eq!([of("Log.entryAdded"), of("Runtime.exceptionThrown")].concat(), Vec::<&Value>::new());
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.child.wait();
    }
}
