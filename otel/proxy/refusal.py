"""An answer of the proxy's own, in a shape that every provider's SDK can show."""

from aiohttp import web


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> web.Response:
        error = {
            "type": "driftscope_proxy_error",
            "code": self.status,
            "message": f"driftscope proxy: {self}",
        }
        response = web.json_response({"type": "error", "error": error}, status=self.status)
        response.force_close()  # Its body may not have been read.
        return response


def too_large(most_bytes: int) -> Refusal:
    return Refusal(
        413, f"the body is over {most_bytes / 2**20:g} MiB; see `proxy_request_bytes` under [limits]"
    )
