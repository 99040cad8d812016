"""The DICOM node: C-ECHO and C-STORE."""

import logging
import socket
from weakref import WeakKeyDictionary

from pydicom import Dataset, uid
from pynetdicom import AE, Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from beamwright import Refusal
from beamwright_bridge.intake import Intake, NoRoom, Origin
from beamwright_bridge.sending import without_delay
from beamwright_bridge.site import Site

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_PERMANENT, _BY_USER, _UNKNOWN_CALLER, _UNKNOWN_CALLED = 1, 1, 3, 7
_PLAIN = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
]
_LOSSLESS = [uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
_IMAGE_SYNTAXES = [*_PLAIN, *_LOSSLESS, uid.JPEG2000]
# What often travels with an export is taken too, since some senders stop at the first object that is turned down.
_CLASSES = {
    uid.CTImageStorage: _IMAGE_SYNTAXES,
    uid.RTStructureSetStorage: _PLAIN,
    uid.RTPlanStorage: _PLAIN,
    uid.RTDoseStorage: _PLAIN,
    uid.RTImageStorage: _PLAIN,
    uid.MRImageStorage: _PLAIN,
    uid.PositronEmissionTomographyImageStorage: _PLAIN,
    uid.SpatialRegistrationStorage: _PLAIN,
    Verification: _PLAIN,
}
log = logging.getLogger(__name__)


class Node:
    def __init__(self, site: Site, intake: Intake) -> None:
        self._site, self._intake = site, intake
        self._pending_bytes: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._ae, node = AE(site.node.ae_title), site.node
        self._ae.maximum_associations, self._ae.maximum_pdu_size = site.limits.associations, 2**20
        for sop_class, syntaxes in _CLASSES.items():
            self._ae.add_supported_context(sop_class, syntaxes)
        handlers = [
            (evt.EVT_CONN_OPEN, without_delay),
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_DATA_RECV, self._on_data),
            (evt.EVT_C_STORE, self._on_store),
        ]
        tls = node.tls.context(server=True) if node.tls else None
        try:
            server = self._ae.start_server((node.host, node.port), False, tls, handlers)  # type: ignore[arg-type]
        except OSError as error:
            raise Refusal(
                f"Cannot listen on {node.host}:{node.port}: {error.strerror}. Choose another --port."
            ) from None
        assert isinstance(server, ThreadedAssociationServer) and server.socket
        server.socket.listen(socket.SOMAXCONN)
        self.port: int = server.server_address[1]

    def stop(self) -> None:
        self._ae.shutdown()

    @staticmethod
    def _titles(event: evt.Event) -> tuple[str, str]:
        request = event.assoc.requestor.primitive
        assert request is not None
        return request.calling_ae_title.strip(), request.called_ae_title.strip()

    def _on_request(self, event: evt.Event) -> None:
        (caller, called), address = self._titles(event), event.assoc.requestor.address
        allowed = self._site.node.allowed_callers
        unknown = allowed and not any(one.matches(caller, address) for one in allowed)
        if unknown or not self._site.route_for_title(called):
            event.assoc.acse.send_reject(_PERMANENT, _BY_USER, _UNKNOWN_CALLER if unknown else _UNKNOWN_CALLED)
            log.warning("turned away %r at %s, calling %r", caller, address, called)
            event.assoc.kill()

    def _on_data(self, event: evt.Event) -> None:
        """An object is held in memory until it is whole. One far past the limit must not get that far."""
        pending = self._pending_bytes[event.assoc] = self._pending_bytes.get(event.assoc, 0) + len(event.data)
        if pending > (2 * self._site.limits.object_mb + 16) * 2**20:
            event.assoc.dul.socket.close()  # type: ignore[union-attr]

    def _on_store(self, event: evt.Event) -> Dataset:
        self._pending_bytes[event.assoc] = 0
        (caller, called), answer = self._titles(event), Dataset()
        route, data = self._site.route_for_title(called), event.encoded_dataset()
        assert route is not None
        origin = Origin(f"{caller}@{event.assoc.requestor.address}", route.name)
        try:
            self._intake.receive(len(data), lambda file: file.write(data), origin)
            answer.Status = SUCCESS
        except Refusal as refusal:
            answer.Status = OUT_OF_RESOURCES if isinstance(refusal, NoRoom) else CANNOT_UNDERSTAND
            answer.ErrorComment = str(refusal).encode("ascii", "replace").decode().replace("\\", "/")[:64]
            log.warning("an object from %r got status %04X", origin.party, answer.Status)
            self._intake.note_refusal(origin.party, refusal)
        return answer
