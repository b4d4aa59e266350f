"""Websockets through ccxt.pro: the connection, and a module for each venue's dialect."""
