import pytest

from protocol.errors import ProtocolError, RefusedError
from protocol.handshake import Caller, Listener, Secret
from protocol.messages import VERSION, Accepted, Heartbeat, Hello

KEY, OTHER = Secret(b"correct horse"), Secret(b"battery staple")


def shake(caller_secret, listener_secret):
    caller = Caller(caller_secret)
    listener = Listener(listener_secret, caller.hello)
    proof = caller.prove(listener.challenge)
    accepted = listener.accept(proof)
    caller.confirm(accepted)
    return caller.hello, listener.challenge, proof, accepted


def test_equal_secrets_agree_without_showing_themselves():
    assert "correct horse" not in repr((shake(KEY, Secret(b"correct horse")), KEY))
    assert shake(None, None)[-1] == Accepted(b"")


@pytest.mark.parametrize(
    ("caller", "listener", "reason"),
    [(KEY, OTHER, "wrong secret"), (None, KEY, "no secret"), (KEY, None, "has no secret")],
)
def test_unequal_secrets_are_refused(caller, listener, reason):
    with pytest.raises(RefusedError, match=reason):
        shake(caller, listener)


def test_a_recorded_proof_is_no_good_twice():
    hello, _, proof, _ = shake(KEY, KEY)
    with pytest.raises(RefusedError, match="wrong secret"):
        Listener(KEY, hello).accept(proof)


def test_a_listener_cannot_pass_by_echoing_the_proof():
    caller = Caller(KEY)
    proof = caller.prove(Listener(OTHER, caller.hello).challenge)
    with pytest.raises(RefusedError, match="could not prove"):
        caller.confirm(Accepted(proof.mac))


def test_the_first_message_must_be_a_hello_of_this_version():
    with pytest.raises(RefusedError, match="wrong version"):
        Listener(KEY, Hello(VERSION + 1, b""))
    with pytest.raises(ProtocolError, match="nonce"):
        Listener(KEY, Hello(VERSION, b"short"))
    with pytest.raises(ProtocolError, match="expected Hello"):
        Listener(KEY, Heartbeat())
