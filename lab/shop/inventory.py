import random
import threading
import time

from flask import request

from lab.shop.database import fetch_value
from lab.shop.service import new_app, serve

app = new_app("inventory")
# One reservation at a time. The sleep stands for its work, and leaves the cores to Wakeline.
allocator = threading.Lock()


@app.get("/stock/<int:sku>")
def stock(sku):
    return {"units": fetch_value("SELECT units FROM stock WHERE sku = %s", sku)}


@app.post("/reserve")
def reserve():
    with allocator:
        time.sleep(random.uniform(0.08, 0.11))
    skus = request.json["skus"]
    fetch_value("UPDATE stock SET units = units - 1 WHERE sku = ANY(%s) RETURNING units", skus)
    if random.random() < 0.02:
        app.logger.warning("sku %d is below its reorder level", skus[0])
    return {"reserved": len(skus)}


serve(app)
