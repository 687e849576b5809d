! Both ranks put to one element of rank 0. BINDING is 77, 90 or 8.
program window
#if BINDING == 8
  use mpi_f08
  type(MPI_Win) :: win
#elif BINDING == 90
  use mpi
  integer :: win
#else
  include 'mpif.h'
  integer :: win
#endif
  integer :: memory(4), one, error
  integer(MPI_ADDRESS_KIND) :: bytes = 16, disp = 2
  one = 1
  call MPI_Init(error)
  call MPI_Win_create(memory, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, error)
  call MPI_Win_fence(0, win, error)
  call MPI_Put(one, 1, MPI_INTEGER, 0, disp, 1, MPI_INTEGER, win, error) ! races
  call MPI_Win_fence(0, win, error)
  call MPI_Win_free(win, error)
  call MPI_Finalize(error)
end program
