"""The protocol on asyncio streams: addresses, access, connections and reconnection."""
