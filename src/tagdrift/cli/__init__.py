"""The `tagdrift` command: parse, call, print. Anything heavy is imported by the command."""

import gc
import logging
import signal
import sys

from tagdrift.errors import TagdriftError, is_disk_full

_INTERRUPTED = 130


def main() -> None:
    # Importing torch or Prefect makes millions of objects that the collector would keep revisiting.
    gc.set_threshold(200_000, 20, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = run_command(sys.argv[1:])
    if not {"duckdb", "onnx", "triton"} & sys.modules.keys():  # they would warn of leaked objects
        gc.freeze()  # or it would go through them all again on the way out, for half a second
    sys.exit(status)


def run_command(arguments: list[str]) -> int:
    """Runs one command, and returns its exit status."""
    import typer

    from tagdrift.cli.app import app, lacking

    _log_to_stderr()
    try:
        status = app(arguments or ["--help"], prog_name="tagdrift", standalone_mode=False)
        if status == _INTERRUPTED:  # which is how Typer reports it
            raise KeyboardInterrupt
        return status if isinstance(status, int) else 0
    except typer.TyperException as error:
        return _fail(f"{error.format_message()}\nAdd --help to see what is taken.", status=2)
    except (typer.Abort, KeyboardInterrupt):
        return _fail("Stopped. Run the same command to go on.", status=_INTERRUPTED)
    except TagdriftError as error:
        return _fail(error.for_terminal())
    except ModuleNotFoundError as error:
        return _fail(str(lacking(error.name or "a package")))
    except Exception as error:
        if is_disk_full(error):
            return _fail(
                "The disk is full.\nFree some space and run again: what was built is kept."
            )
        if isinstance(error, OSError) and error.strerror:
            place = f": {error.filename}" if error.filename else ""
            return _fail(f"{error.strerror}{place}.\nCheck the path, and your rights to it.")
        raise


def _fail(message: str, status: int = 1) -> int:
    print(message, file=sys.stderr)
    return status


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def _log_to_stderr() -> None:
    log = logging.getLogger("tagdrift")
    log.setLevel(logging.INFO)
    log.propagate = False
    if not any(isinstance(handler, _Stderr) for handler in log.handlers):
        log.addHandler(_Stderr())
