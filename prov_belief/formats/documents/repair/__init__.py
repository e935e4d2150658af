"""Repair of input that ``prov`` would reject or truncate, with a note for each repair.

Repairs are made on PROV-JSON, by ``sections``, ``records`` and ``scope``. A file in another syntax
that needs repair is first converted to PROV-JSON by ``provn``, ``provxml`` or ``provjsonld``.
"""
