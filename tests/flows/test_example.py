"""The example's own tests, as part of the suite."""

from examples.order_to_cash.test_orders import *  # noqa: F403
