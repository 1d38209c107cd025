import json
import random
import threading
import time
from pathlib import Path

from flask import request

from lab.shop.service import PATCH, new_app, serve

app = new_app("search")
# Two queries at a time. The sleep stands for their work, and leaves the cores to Wakeline.
readers = threading.Semaphore(2)
previews = {}


@app.get("/query")
def query():
    word, limit = request.args["q"], int(request.args["limit"])
    with readers:
        hits = json.loads(Path("index.json").read_text()).get(word, [])[:limit]
        time.sleep(random.uniform(0.01, 0.03) + limit / 4000)
    if PATCH == "previews":
        previews[word, time.time()] = random.randbytes(1024) * 1536
    app.logger.info("found %d products", len(hits))
    return {"skus": hits}


serve(app)
