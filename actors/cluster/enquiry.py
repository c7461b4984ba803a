"""Asking a coordinator how its run stands."""

import json
from typing import Any

from actors.net.address import Address
from actors.net.door import call
from actors.net.network import Network
from protocol.messages import AskStatus, Status


async def ask_status(network: Network, address: Address) -> dict[str, Any]:
    async with call(network, address) as link:
        link.post(AskStatus())
        status, _ = await link.receive_a(Status)
        return json.loads(status.json)
