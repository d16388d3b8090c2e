"""Pretends to be Telegram, so that you can chat with the assistant in a terminal: python3 pretend.py [PORT]"""

import contextlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

YOU = {"id": 1001, "first_name": "You"}
updates: list[dict[str, Any]] = []
news = threading.Condition()


class BotApi(BaseHTTPRequestHandler):
    """The two methods that a chat in plain text needs."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result: list[dict[str, Any]] = []
        if self.path.endswith("/getUpdates"):
            with news:
                updates[:] = [update for update in updates if update["update_id"] >= request.get("offset", 0)]
                news.wait_for(lambda: updates, request["timeout"])
                result = updates.copy()
        elif self.path.endswith("/sendMessage"):
            print("bot:", request["text"], flush=True)
        # A server that was stopped has hung up on its last poll.
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"ok": True, "result": result}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 7728), BotApi)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"Write a message. This is http://127.0.0.1:{server.server_port}", flush=True)
for line in sys.stdin:
    with news:
        updates.append(
            {"update_id": time.time_ns() // 1000, "message": {"from": YOU, "chat": YOU, "text": line.strip()}}
        )
        news.notify_all()
