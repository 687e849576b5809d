! The mpi_f08 module, which is a layer of its own. These are the procedures of a module that has
! rank, ranks and seed, and expect(text, got, want). Fortran's own arrays are the model of a section.

! Returns a number below n. Every rank gets the same series.
integer function draw(n)
  integer, intent(in) :: n
  seed = mod(seed * 75 + 74, 65537)
  draw = mod(seed, n)
end function

! Chooses a triplet for each dimension of an array, and spells them. Whole dimensions and even strides are common.
subroutine draw_section(sides, lo, hi, by, text)
  integer, intent(in) :: sides(3)
  integer, intent(out) :: lo(3), hi(3), by(3)
  character(*), intent(out) :: text
  integer :: d
  do d = 1, 3
    lo(d) = 1 + draw(2) * draw(sides(d))
    hi(d) = sides(d) - draw(2) * draw(sides(d) - lo(d) + 1)
    by(d) = 1 + draw(2) * draw(3)
  end do
  write (text, '("(", 2(i0, ":", i0, ":", i0, ", "), i0, ":", i0, ":", i0, ")")') (lo(d), hi(d), by(d), d = 1, 3)
end subroutine

subroutine expect_array(text, got, want)
  character(*), intent(in) :: text
  integer, intent(in) :: got(:), want(:)
  integer :: i
  do i = 1, size(want)
    call expect(text, got(i), want(i))
  end do
end subroutine

! 19.1.12: a section of an array is sent and received as if its elements were contiguous.
subroutine fortran_sections
  integer, asynchronous :: m(12, 4, 3), filled(12, 4, 3), flat(144)
  integer :: want(12, 4, 3), lo(3), hi(3), by(3), i, n, round
  character(40) :: text
  type(MPI_Request) :: request
  m = reshape([(i, i = 1, 144)], shape(m))
  do round = 1, 60
    call draw_section(shape(m), lo, hi, by, text)
    n = product((hi - lo) / by + 1)
    want = 0
    want(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)) = &
      m(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3))
    filled = 0
    if (rank == 0) then
      call MPI_Send(m(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)), n, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
      if (MPI_SUBARRAYS_SUPPORTED .and. mod(round, 2) == 0) then
        call MPI_Irecv(filled(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)), n, MPI_INTEGER, 1, 0, &
                       MPI_COMM_WORLD, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
      else
        call MPI_Recv(filled(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)), n, MPI_INTEGER, 1, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      end if
      call expect_array('an element of an array(12, 4, 3) that received into ' // trim(text), [filled], [want])
    else if (rank == 1) then
      call MPI_Recv(flat, n, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      call expect_array('an element sent from ' // trim(text) // ' of an array(12, 4, 3)', flat(:n), pack(want, want > 0))
      flat(:n) = pack(want, want > 0)
      call MPI_Send(flat, n, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
    end if
  end do
end subroutine

! 19.1.12: a collective takes sections of arrays as a message does.
subroutine fortran_collective_sections
  integer :: row(12), sums(12), i
  row = [(i * merge(1, 0, rank == 0), i = 1, 12)]
  call MPI_Bcast(row(2:12:3), 4, MPI_INTEGER, 0, MPI_COMM_WORLD)
  call expect_array('an element after a broadcast of (2:12:3)', row, &
                    [(i * merge(1, 0, rank == 0 .or. mod(i, 3) == 2), i = 1, 12)])
  row = [(i, i = 1, 12)]
  sums = 0
  call MPI_Allreduce(row(1:4), sums(1:4), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call expect_array('an element after an all-reduce of (1:4)', sums, [(i * ranks * merge(1, 0, i <= 4), i = 1, 12)])
end subroutine

! 19.1.12: a reduction takes a strided section with a predefined operator.
subroutine fortran_reduced_sections
  integer :: row(12), sums(12), i
  row = [(i, i = 1, 12)]
  sums = 0
  call MPI_Allreduce(row(1:12:2), sums(1:12:2), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call expect_array('an element after an all-reduce of (1:12:2)', sums, [(i * ranks * mod(i, 2), i = 1, 12)])
end subroutine

! 19.1.14: MPI_IN_PLACE and MPI_BOTTOM are known by their addresses.
subroutine fortran_special_constants
  integer, volatile :: item
  integer :: total
  integer(MPI_ADDRESS_KIND) :: address(1)
  type(MPI_Datatype) :: absolute
  total = 2
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call expect('a sum in place', total, 2 * ranks)
  item = 40 + rank
  call MPI_Get_address(item, address(1))
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute)
  call MPI_Type_commit(absolute)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD)
  call expect('an item broadcast at MPI_BOTTOM', item, 40)
  call MPI_Type_free(absolute)
end subroutine

! 3.7.5: in Fortran the indices of requests count from 1, and statuses and handles come back as they do in C.
subroutine fortran_requests
  integer, asynchronous :: items(3)
  integer :: index, count, indices(3), ierror
  logical :: flag
  type(MPI_Request) :: requests(3)
  type(MPI_Status) :: statuses(3)
  requests = MPI_REQUEST_NULL
  call MPI_Irecv(items, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, requests(2))
  call MPI_Test(requests(2), flag, statuses(1))
  call expect('the flag of a test before the send', merge(1, 0, flag), 0)
  ierror = -1
  call MPI_Send([5, 6], 2, MPI_INTEGER, 0, 9, MPI_COMM_SELF, ierror)
  call expect('ierror', ierror, MPI_SUCCESS)
  call MPI_Waitany(3, requests, index, statuses(1))
  call MPI_Get_count(statuses(1), MPI_INTEGER, count)
  call expect('the index from MPI_Waitany', index, 2)
  call expect_array('the source, tag or count of a status', [statuses(1)%MPI_SOURCE, statuses(1)%MPI_TAG, count], [0, 9, 2])
  call expect('whether a completed request is null', merge(1, 0, requests(2) == MPI_REQUEST_NULL), 1)
  call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE)
  call expect('the index from MPI_Waitany of null requests', index, MPI_UNDEFINED)
  call MPI_Irecv(items, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(3))
  call MPI_Send([5], 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE)
  call expect_array('the count or index from MPI_Waitsome', [count, indices(1)], [1, 3])
end subroutine

! 2.6.2: logical arguments pass both ways, singly and in arrays.
subroutine fortran_logicals
  integer :: dims(2), coords(2)
  logical :: periods(2), any_true
  type(MPI_Comm) :: grid
  call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.false., .true.], .false., grid)
  call MPI_Cart_get(grid, 2, dims, periods, coords)
  call expect_array('a period, side or coordinate', [merge(1, 0, periods), dims, coords], [0, 1, ranks, 1, rank, 0])
  call MPI_Allreduce(rank == 1, any_true, 1, MPI_LOGICAL, MPI_LOR, grid)
  call expect('a logical or', merge(1, 0, any_true), 1)
  call MPI_Comm_free(grid)
end subroutine

! 10: in Fortran the blanks round a key or a value are stripped, and a string that is returned is padded with them.
subroutine fortran_strings
  character(MPI_MAX_OBJECT_NAME) :: name
  character(20) :: value
  integer :: length
  logical :: flag
  type(MPI_Info) :: info
  name = repeat('x', len(name))
  call MPI_Comm_get_name(MPI_COMM_WORLD, name, length)
  call expect_array('the length of a name, with or without padding', [length, len_trim(name)], [14, 14])
  call MPI_Info_create(info)
  call MPI_Info_set(info, '  color  ', '  deep red  ')
  value = repeat('x', len(value))
  call MPI_Info_get(info, 'color', len(value), value, flag)
  call expect('whether a value is found without its blanks', merge(1, 0, flag .and. value == 'deep red'), 1)
  call MPI_Info_free(info)
end subroutine

subroutine append_digits(in, inout, count, type)
  type(c_ptr), value :: in, inout
  integer :: count
  type(MPI_Datatype) :: type
  integer, pointer :: left(:), right(:)
  call c_f_pointer(in, left, [count])
  call c_f_pointer(inout, right, [count])
  if (type == MPI_INTEGER) right = 10 * left + right
end subroutine

! 19.3.6.4: an operator that is written in Fortran gets its operands, count and type as Fortran has them.
subroutine fortran_operators
  integer :: right(2)
  type(MPI_Op) :: op
  right = [3, 4]
  call MPI_Op_create(append_digits, .false., op)
  call MPI_Reduce_local([1, 2], right, 2, MPI_INTEGER, op)
  call expect_array('a result of the operator', right, [13, 24])
  call MPI_Op_free(op)
end subroutine

! 19.3.7: in Fortran an attribute is an integer of the size of an address, and a predefined one is its value.
subroutine fortran_attributes
  integer(MPI_ADDRESS_KIND), parameter :: large = huge(0_MPI_ADDRESS_KIND) - 5
  integer(MPI_ADDRESS_KIND) :: value
  integer :: key
  logical :: flag
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag)
  call expect('whether MPI_TAG_UB is a tag', merge(1, 0, flag .and. value >= 32767 .and. value <= huge(0)), 1)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, large)
  call MPI_Comm_get_attr(MPI_COMM_SELF, key, value, flag)
  call expect('whether an attribute comes back whole', merge(1, 0, flag .and. value == large), 1)
  call MPI_Comm_delete_attr(MPI_COMM_SELF, key)
  call MPI_Comm_free_keyval(key)
end subroutine

! 12.2.2: in Fortran a window's memory comes as a C pointer, and its displacements have the size of an address.
subroutine fortran_windows
  integer, pointer, asynchronous :: items(:)
  integer, asynchronous :: mine
  type(c_ptr) :: base
  type(MPI_Win) :: win
  call MPI_Win_allocate(int(4 * storage_size(mine) / 8, MPI_ADDRESS_KIND), storage_size(mine) / 8, MPI_INFO_NULL, &
                        MPI_COMM_WORLD, base, win)
  call c_f_pointer(base, items, [4])
  items = -1
  mine = rank
  call MPI_Win_fence(0, win)
  call MPI_Put(mine, 1, MPI_INTEGER, mod(rank + 1, ranks), 2_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win)
  call MPI_Win_fence(0, win)
  call MPI_F_sync_reg(items)
  call expect_array('an item of the window', items, [-1, -1, mod(rank + ranks - 1, ranks), -1])
  call MPI_Win_free(win)
end subroutine
