"""Each rank writes its own slab of an HDF5 file, and then reads them all."""
import h5py
from mpi4py import MPI

world = MPI.COMM_WORLD
with h5py.File("slabs.h5", "w", driver="mpio", comm=world) as file:
    slabs = file.create_dataset("slabs", (16, world.size), dtype="i4")
    with slabs.collective:
        slabs[:, world.rank] = world.rank
with h5py.File("slabs.h5", "r", driver="mpio", comm=world) as file:
    assert list(file["slabs"][3]) == list(range(world.size))
