"""The payment provider: a third party, which sends no telemetry."""

import itertools
import random
import time

from lab.shop.service import new_app, serve

app = new_app("gateway")
charges = itertools.count(1)


@app.post("/v1/charges")
def charge():
    time.sleep(random.uniform(0.02, 0.06))
    number = next(charges)
    # Evenly spaced, so that chance never makes an outage of them.
    return ({"error": "try again"}, 502) if number % 170 == 0 else {"receipt": number}


serve(app)
