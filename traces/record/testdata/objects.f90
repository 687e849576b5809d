! As objects.c, for what Fortran adds.
module state
  implicit none
  real(8) :: field(3, 2) = 0
  type particle
    integer :: id
    real(8) :: x(3)
  end type
end module

subroutine share_integers(work, n)
  use mpi
  integer :: n, work(n), e
  call MPI_Bcast(work, n, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
end subroutine

program objects
  use mpi
  use state
  implicit none
  integer :: me, e, q, first, second, pair(2), more(4)
  real(8) :: u(6, 8), row(8), work(20)
  real(8), allocatable :: heap(:)
  complex(8) :: wave(2)
  logical :: done
  type(particle) :: p
  common /both/ first, second
  equivalence (pair, more)
  external share_integers
  call MPI_Init(e); call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
  allocate(heap(2))
  u = 1; row = 2; heap = 0; wave = 0; done = .false.; p = particle(0, 0)
  call MPI_Bcast(field, 6, MPI_REAL, 0, MPI_COMM_WORLD, e) ! error buffer-type: field real(kind=8)(3,2)
  call MPI_Bcast(heap, 2, &
                 MPI_INTEGER, 0, MPI_COMM_WORLD, e) ! error buffer-type: heap
  call MPI_Bcast(heap(2), 2, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e) ! error buffer-size: allocated at objects.f90
  call MPI_Bcast(p%x, 3, MPI_REAL, 0, MPI_COMM_WORLD, e) ! error buffer-type: member x
  call MPI_Bcast(wave, 4, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(done, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(first, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(pair, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(u(1, :), 8, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e)
  call share_integers(work(3), 6)
  call MPI_Irecv(u(:, 2), 6, MPI_DOUBLE_PRECISION, 1 - me, 0, MPI_COMM_WORLD, q, e)
  call MPI_Send(row, 6, MPI_DOUBLE_PRECISION, 1 - me, 0, MPI_COMM_WORLD, e)
  row(1) = u(3, 3)
  row(2) = u(3, 2) ! flags error buffer-overlap: loads from
  call MPI_Wait(q, MPI_STATUS_IGNORE, e)
  call MPI_Irecv(u(1, :), 8, MPI_DOUBLE_PRECISION, 1 - me, 0, MPI_COMM_WORLD, q, e) ! error buffer-freed: array section
  call MPI_Send(row, 8, MPI_DOUBLE_PRECISION, 1 - me, 0, MPI_COMM_WORLD, e)
  call MPI_Wait(q, MPI_STATUS_IGNORE, e)
  call MPI_Finalize(e)
end program
