"""Stack traces as each runtime prints them."""

import pytest

from wakeline.connectors.log_lines import LineConfig, LineReader
from wakeline.connectors.stack_traces import Thrown, is_frame, thrown_by, thrown_in

PYTHON = """\
Exception on /charge [POST]
Traceback (most recent call last):
  File "/usr/lib/python3.11/site-packages/flask/app.py", line 1511, in wsgi_app
    response = self.full_dispatch_request()
  File "/srv/shop/payments.py", line 11, in fee_for
    return FEES[currency]
           ~~~~^^^^^^^^^^
  File "/usr/lib/python3.11/collections/__init__.py", line 1126, in __getitem__
    raise KeyError(key)
KeyError: 'EUR'
"""
CHAINED = """\
Traceback (most recent call last):
  File "/srv/shop/db.py", line 4, in connect
    sock.connect(address)
ConnectionRefusedError: [Errno 111] Connection refused

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/srv/shop/cart.py", line 9, in load
    raise CartGone(cart) from error
shop.errors.CartGone: 17
"""
JAVA = """\
org.springframework.dao.DataAccessException: could not run query
\tat org.springframework.jdbc.core.JdbcTemplate.execute(JdbcTemplate.java:400)
\tat com.acme.OrderStore.load(OrderStore.java:52)
Caused by: java.sql.SQLException: Connection is closed
\tat com.zaxxer.hikari.pool.ProxyConnection.check(ProxyConnection.java:515)
\t... 12 more
"""
NODE = """\
TypeError: Cannot read properties of undefined (reading 'id')
    at Layer.handle (/app/node_modules/express/lib/layer.js:95:5)
    at async total (/app/src/cart.js:12:20)
    at node:internal/process/task_queues:95:5
"""
DOTNET = """\
System.InvalidOperationException: Sequence contains no elements
   at System.Linq.ThrowHelper.ThrowNoElementsException()
   at Shop.Cart.Total(Int32 id) in C:\\src\\Shop\\Cart.cs:line 42
"""
GO = """\
panic: runtime error: index out of range [3] with length 2

goroutine 1 [running]:
panic({0x4a2f00, 0xc000012345})
\t/usr/local/go/src/runtime/panic.go:770 +0x132
main.total(...)
\t/app/cart.go:17 +0x1d
"""
RUBY = "/app/cart.rb:8:in 'total': undefined method 'sum' for nil (NoMethodError)"
PHP = "PHP Fatal error:  Uncaught DivisionByZeroError: Division by zero in /app/cart.php:3"
TRACES = [
    (PYTHON, Thrown("KeyError", "'EUR'", "fee_for (payments.py:11)")),
    (CHAINED, Thrown("CartGone", "17", "load (cart.py:9)")),
    (JAVA, Thrown("SQLException", "Connection is closed", "OrderStore.load (OrderStore.java:52)")),
    (
        NODE,
        Thrown(
            "TypeError", "Cannot read properties of undefined (reading 'id')", "total (cart.js:12)"
        ),
    ),
    (
        DOTNET,
        Thrown(
            "InvalidOperationException", "Sequence contains no elements", "Cart.Total (Cart.cs:42)"
        ),
    ),
    (GO, Thrown("panic", "runtime error: index out of range [3] with length 2", "cart.go:17")),
    (RUBY, Thrown("NoMethodError", "undefined method 'sum' for nil", "total (cart.rb:8)")),
    (PHP, Thrown("DivisionByZeroError", "Division by zero in /app/cart.php:3", "cart.php:3")),
]


@pytest.mark.parametrize("prefix", ["", "2026-03-04 10:00:00 ERROR shop.api "])
@pytest.mark.parametrize(("text", "thrown"), TRACES, ids=[one.type for _, one in TRACES])
def test_type_message_and_the_users_innermost_frame(text, thrown, prefix):
    lines = [prefix + line for line in text.splitlines() if line]
    assert thrown_in("\r\n".join(lines)) == thrown


def test_of_two_traces_in_a_row_the_first_is_read():
    assert thrown_in(PYTHON + CHAINED).type == "KeyError"
    assert thrown_in(NODE + DOTNET).type == "TypeError"


@pytest.mark.parametrize("text", ["Error: no such user", "handled by ErrorPage", "Timeout", ""])
def test_everyday_words_are_no_exception(text):
    assert thrown_in(text) is None


def test_frames_are_told_from_the_lines_that_matter():
    lines = (PYTHON + JAVA + NODE).splitlines()
    assert [line for line in lines if is_frame(line)] == [
        line for line in lines if line.lstrip().startswith(("File ", "at ", "... "))
    ]


def test_opentelemetrys_attributes_win_and_the_trace_adds_the_frame():
    given = {"type": "shop.Declined", "message": "card\nmore", "stacktrace": PYTHON}
    attributes = {f"exception.{name}": value for name, value in given.items()}
    assert thrown_by(attributes) == Thrown("Declined", "card", "fee_for (payments.py:11)")


def test_a_long_tracebacks_event_text_keeps_its_last_line():
    record = LineReader(LineConfig()).record(PYTHON, 10**18, {"service": "payments"}, 1)
    assert record.text.startswith("Exception on /charge") and len(record.text) <= 300
    assert record.text.endswith("… KeyError: 'EUR'")
