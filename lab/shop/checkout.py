import json
from pathlib import Path

from flask import request

from lab.shop.database import fetch_value
from lab.shop.service import PATCH, call, new_app, serve

app = new_app("checkout")


def is_on(flag):
    return json.loads(Path("flags.json").read_text()).get(flag, False)


def total_of(cart):
    total = 450 * len(cart["skus"])
    if PATCH == "coupons":
        total -= cart["coupon"]
    return total


@app.post("/orders")
def place_order():
    cart = request.json
    total = total_of(cart)
    batches = [[sku] for sku in cart["skus"]] if is_on("split-shipments") else [cart["skus"]]
    for skus in batches:
        call("POST", "inventory", "/reserve", json={"skus": skus})
    call("POST", "payments", "/charge", json={"cents": total, "currency": cart["currency"]})
    order = fetch_value("INSERT INTO orders (cents) VALUES (%s) RETURNING id", total)
    app.logger.info("placed order %d with %d items", order, len(cart["skus"]))
    return {"order": order}


serve(app)
