"""Read prices and forecasts as exchanges, finance sites and people save them."""

from flannlib.reading.reader import read, read_bars, read_features, read_prices
from flannlib.reading.summary import Reading

__all__ = ["Reading", "read", "read_bars", "read_features", "read_prices"]
