from flask import request

from lab.shop.service import call, new_app, serve

app = new_app("web")


@app.get("/search")
def search():
    return call("GET", "search", "/query", params=request.args)


@app.get("/products/<int:sku>")
def product(sku):
    return call("GET", "inventory", f"/stock/{sku}")


@app.post("/checkout")
def checkout():
    return call("POST", "checkout", "/orders", json=request.json)


serve(app)
