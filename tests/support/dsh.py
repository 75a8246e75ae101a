"""The real `dsh web`, on a scratch home and loopback, driven through the calls that its page makes."""

import json
import re
import subprocess
import urllib.request
import uuid
from pathlib import Path

from tests.support.processes import SCRIPTS, clean_environment, stop, until

HERE = Path(__file__).parent


class DshError(Exception):
    pass


def plugin(name, file):
    """The entry for one of the plugins in this folder, each of which is steered by a file."""
    return {"id": name, "name": str(HERE / f"{name}.mjs"), "config": {"file": str(file)}}


class Dsh:
    def __init__(self, home, model, plugins=(), patch=(), environment=None):
        self.home = home
        self.model = model
        self.approval = home.base / "approval"  # write dsh's outcome here, such as "allowed-once"
        self.process = None
        self._output = home.base / "dsh.log"
        self.plugins = [plugin("approver", self.approval), *plugins]
        # With no model-written titles, each turn is one request.
        self._patch = [
            {"id": "session-title-llm", "disabled": True},
            {"insert": self.plugins},
            *patch,
        ]
        self._environment = environment or {}

    def start(self):
        patch = self.home.base / "test-patch.yml"
        patch.write_text(json.dumps(self._patch))
        environment = (
            clean_environment()
            | self._environment
            | {
                "DSH_HOME": str(self.home.root),
                "DSH_TELEMETRY_DISABLED": "1",
                "DEEPSEEK_API_KEY": "none",
                "DEEPSEEK_BASE_URL": self.model.url,
                "NODE_OPTIONS": f'--require "{HERE / "picker-import.cjs"}"',
            }
        )
        command = [SCRIPTS / "dsh", "--profile", "web", "--patch", patch, "--port", "0", "--no-open"]
        with self._output.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.login_url = until(self._address, 900)
        self.url = self.login_url.partition("/?")[0]
        self.http = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        self.http.open(self.login_url).close()
        return self

    def stop(self):
        if self.process:
            stop(self.process)

    def restart(self):
        self.stop()
        return self.start()

    def _address(self):
        output = self._output.read_text()
        if self.process.poll() is not None:
            raise DshError(output[-3000:])
        found = re.search(r"http://127\.0\.0\.1:\d+/\?token=\S+(?=\s)", output)
        return found and found[0]

    def call(self, method, **arguments):
        envelope = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method}
        body = json.dumps(envelope | {"payload": {"args": arguments}}).encode()
        request = urllib.request.Request(
            f"{self.url}/api/{method}", body, {"content-type": "application/json"}
        )
        try:
            with self.http.open(request) as response:
                result = json.load(response)["result"]
        except urllib.error.HTTPError as error:
            raise DshError(f"{method}: {error}") from None
        if not result["ok"]:
            raise DshError(result["error"])
        return result.get("value")

    def rows(self):
        return {row["sessionId"]: row for row in self.call("session/list", _request={})["items"]}

    def title(self, session_id):
        """As the sidebar shows it."""
        return self.rows()[session_id].get("projections", {}).get("values", {}).get("title")

    def workspace(self, path):
        return self.call("workspace/create", request={"path": path})["workspace"]["workspaceId"]

    def create(self, path, *prompts):
        session_id = self.call("session/create", request={"workspaceId": self.workspace(path)})["sessionId"]
        until(lambda: self.home.folders(session_id))
        for prompt in prompts:
            self.prompt(session_id, prompt)
        return session_id

    def send(self, session_id, text):
        content = [{"type": "text", "text": text}]
        request = {
            "requestId": str(uuid.uuid4()),
            "sessionId": session_id,
            "mode": "queue",
            "content": content,
        }
        self.call("session/prompt", request=request)

    def prompt(self, session_id, text):
        """Runs a turn to its end, and returns all that the model was shown."""
        before = len(self.model.requests)
        self.send(session_id, text)
        until(lambda: len(self.model.requests) > before and not self.rows()[session_id]["running"])
        until(lambda: self.home.events(session_id)[-1]["type"] == "turn/end")
        return self.model.seen()

    def fork(self, session_id):
        return self.call("session/fork", request={"sessionId": session_id})["sessionId"]

    def command(self, session_id, line):
        return self.call("commands/execute", agentId=session_id, line=line, submittedAttachments=[])["result"]
