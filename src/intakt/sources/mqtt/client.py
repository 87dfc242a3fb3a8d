"""paho's client, changed so that it confirms nothing by itself.

Even with `manual_ack`, paho answers a message of QoS 2 with PUBREC at once and holds it in memory. The broker then
forgets the message, so a crash loses it. paho has no setting for this, hence the private methods.
"""

from collections.abc import Iterable

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion

RECEIVE_BYTES = 1 << 16


class Client(paho.Client):
    def __init__(self, client_id: str, protocol: MQTTProtocolVersion, persistent: bool) -> None:
        clean = None if protocol == paho.MQTTv5 else not persistent
        super().__init__(
            CallbackAPIVersion.VERSION2, client_id, clean, None, protocol, reconnect_on_failure=False, manual_ack=True
        )
        self.arrived: list[paho.MQTTMessage] = []
        self.arrived_bytes = 0
        self.released: list[int] = []
        """The packet ids for which the broker has sent PUBREL."""
        self._received, self._taken = b"", 0

    def confirm(self, answers: Iterable[tuple[int, int]]) -> None:
        """Send these pairs of a packet type and a packet id in one write."""
        if packets := b"".join(bytes((kind, 2)) + packet_id.to_bytes(2) for kind, packet_id in answers):
            self._packet_queue(paho.PUBACK, packets, 0, 1)

    def has_unread(self) -> bool:
        return self._taken < len(self._received)

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho reads a packet in three calls, and each gives other threads the interpreter for milliseconds."""
        if self._taken >= len(self._received):
            # More than a TLS record holds, so nothing waits unseen in OpenSSL.
            self._received, self._taken = super()._sock_recv(RECEIVE_BYTES), 0
        data = self._received[self._taken : self._taken + bufsize]
        self._taken += len(data)
        return data

    def _handle_on_message(self, message: paho.MQTTMessage) -> None:
        self.arrived.append(message)
        self.arrived_bytes += len(message.payload)

    def _handle_publish(self) -> MQTTErrorCode:
        result = super()._handle_publish()
        if self._in_messages:
            self._handle_on_message(self._in_messages.popitem()[1])
        return result

    def _send_pubrec(self, mid: int) -> MQTTErrorCode:
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _handle_pubrel(self) -> MQTTErrorCode:
        self.released.append(int.from_bytes(self._in_packet["packet"][:2]))
        return MQTTErrorCode.MQTT_ERR_SUCCESS
