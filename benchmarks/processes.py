"""A call in a process of its own: for a time limit, or for its peak memory."""

import multiprocessing
import resource
import sys


def isolated(function, *arguments, limit=None):
    """The result and the peak memory in GB. Past `limit` seconds, raises TimeoutError."""
    # Through a small server, since a child's peak memory starts at its parent's.
    context = multiprocessing.get_context("forkserver")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_call, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        receiver.recv()  # the limit starts once the arguments and their modules are loaded
        if not receiver.poll(limit):
            raise TimeoutError
        return receiver.recv()
    except EOFError:
        process.join()
        raise RuntimeError(f"The process ended with code {process.exitcode}.") from None
    finally:
        process.kill()
        process.join()


def gigabytes(max_rss):
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _call(sender, function, arguments):
    sender.send(None)
    result = function(*arguments)
    sender.send((result, gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)))
