"""Rank 0 raises while rank 1 waits for it. Another thread of Python is alive all the while."""
import threading

from mpi4py import MPI

world = MPI.COMM_WORLD
threading.Thread(target=threading.Event().wait, daemon=True).start()


def settle():
    world.Barrier()  # waits here


def parse():
    raise ValueError("bad\ninput")  # raises here


world.bcast(1)
if world.rank == 0:
    parse()
settle()  # calls settle
