from flask import request

from lab.shop.service import PATCH, call, new_app, serve

app = new_app("payments")
FEES = {"USD": 30, "GBP": 20}


def fee_for(currency):
    if PATCH == "fees":
        return FEES[currency]
    return 30


@app.post("/charge")
def charge():
    currency = request.json["currency"]
    cents = request.json["cents"] + fee_for(currency)
    receipt = call("POST", "gateway", "/v1/charges", json={"cents": cents, "currency": currency})
    app.logger.info("charged %d %s", cents, currency)
    return receipt


serve(app)
