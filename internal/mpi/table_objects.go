package mpi

// A window or a file is, in a trace, a duplicate of the communicator that it was made over:
// it has the same members, and collectives of its own. So its handle has the role Comm.

func of(object string, rows []Procedure) []Procedure {
	for i := range rows {
		rows[i].Object = object
	}
	return rows
}

var (
	target = args(Target, Disp, TargetCount, TargetType)
	size   = named("size", TargetCount)
	base   = named("address", Disp)
	offset = named("offset", Disp)
)

// Chapter 12, one-sided communication.
var windows = []Procedure{
	{Name: "MPI_Win_create", Section: "12.2.1", Class: Duplicator, Codes: Codes{176}, Value: "disp_unit",
		Args: args(base, size, Value, Info, Comm, NewComm)},
	{Name: "MPI_Win_allocate", Section: "12.2.2", Class: Duplicator, Codes: Codes{177}, Value: "disp_unit",
		Args: args(size, Value, Info, Comm, base, NewComm)},
	{Name: "MPI_Win_allocate_shared", Section: "12.2.3", Class: Duplicator, Codes: Codes{178}, Value: "disp_unit",
		Args: args(size, Value, Info, Comm, base, NewComm)},
	{Name: "MPI_Win_create_dynamic", Section: "12.2.4", Class: Duplicator, Codes: Codes{179},
		Args: args(Info, Comm, NewComm)},
	{Name: "MPI_Win_attach", Section: "12.2.4", Class: WindowSync, Codes: Codes{180}, Args: args(Comm, base, size)},
	{Name: "MPI_Win_detach", Section: "12.2.4", Class: WindowSync, Codes: Codes{181}, Args: args(Comm, base)},
	{Name: "MPI_Win_free", Section: "12.2.5", Class: ObjectCollective, Codes: Codes{182}, Args: args(Comm)},
	{Name: "MPI_Win_set_info", Section: "12.2.7", Class: ObjectCollective, Codes: Codes{183}, Args: args(Comm, Info)},

	{Name: "MPI_Put", Section: "12.3.1", Class: RMA, Codes: Codes{184, 185}, Args: args(sendData, target, Comm)},
	{Name: "MPI_Get", Section: "12.3.2", Class: RMA, Codes: Codes{186, 187}, Args: args(recvData, target, Comm)},
	{Name: "MPI_Accumulate", Section: "12.3.4.1", Class: RMA, Codes: Codes{188, 189},
		Args: args(sendData, target, Op, Comm)},
	{Name: "MPI_Get_accumulate", Section: "12.3.4.2", Class: RMA, Codes: Codes{190, 191},
		Args: args(sendData, recvData, target, Op, Comm)},
	{Name: "MPI_Fetch_and_op", Section: "12.3.4.3", Class: RMA, Codes: Codes{192},
		Args: args(send(Buffer), recv(Buffer), both(Type), Target, Disp, Op, Comm)},
	{Name: "MPI_Compare_and_swap", Section: "12.3.4.4", Class: RMA, Codes: Codes{193},
		Args: args(send(Buffer), Other, recv(Buffer), both(Type), Target, Disp, Comm)},

	{Name: "MPI_Win_fence", Section: "12.5.1", Class: ObjectCollective, Codes: Codes{194}, Args: args(Assert, Comm)},
	{Name: "MPI_Win_start", Section: "12.5.2", Class: WindowSync, Codes: Codes{195}, Args: args(Group, Assert, Comm)},
	{Name: "MPI_Win_complete", Section: "12.5.2", Class: WindowSync, Codes: Codes{196}, Args: args(Comm)},
	{Name: "MPI_Win_post", Section: "12.5.2", Class: WindowSync, Codes: Codes{197}, Args: args(Group, Assert, Comm)},
	{Name: "MPI_Win_wait", Section: "12.5.2", Class: WindowSync, Codes: Codes{198}, Args: args(Comm)},
	{Name: "MPI_Win_test", Section: "12.5.2", Class: WindowSync, Codes: Codes{199}, Args: args(Comm, Flag)},
	{Name: "MPI_Win_lock", Section: "12.5.3", Class: WindowSync, Codes: Codes{200},
		Args: args(LockType, Target, Assert, Comm)},
	{Name: "MPI_Win_lock_all", Section: "12.5.3", Class: WindowSync, Codes: Codes{201}, Args: args(Assert, Comm)},
	{Name: "MPI_Win_unlock", Section: "12.5.3", Class: WindowSync, Codes: Codes{202}, Args: args(Target, Comm)},
	{Name: "MPI_Win_unlock_all", Section: "12.5.3", Class: WindowSync, Codes: Codes{203}, Args: args(Comm)},
	{Name: "MPI_Win_flush", Section: "12.5.4", Class: WindowSync, Codes: Codes{204}, Args: args(Target, Comm)},
	{Name: "MPI_Win_flush_all", Section: "12.5.4", Class: WindowSync, Codes: Codes{205}, Args: args(Comm)},
	{Name: "MPI_Win_flush_local", Section: "12.5.4", Class: WindowSync, Codes: Codes{206}, Args: args(Target, Comm)},
	{Name: "MPI_Win_flush_local_all", Section: "12.5.4", Class: WindowSync, Codes: Codes{207}, Args: args(Comm)},
	{Name: "MPI_Win_sync", Section: "12.5.4", Class: WindowSync, Codes: Codes{208}, Args: args(Comm)},
}

// Chapter 14, I/O. The calls that use a file pointer share the rows of those with an explicit offset.
var files = []Procedure{
	{Name: "MPI_File_open", Section: "14.2.1", Class: Duplicator, Codes: Codes{209},
		Args: args(Comm, Path, Amode, Info, NewComm)},
	{Name: "MPI_File_close", Section: "14.2.2", Class: ObjectCollective, Codes: Codes{210}, Args: args(Comm)},
	{Name: "MPI_File_set_size", Section: "14.2.4", Class: ObjectCollective, Codes: Codes{211}, Value: "size",
		Args: args(Comm, Value)},
	{Name: "MPI_File_preallocate", Section: "14.2.5", Class: ObjectCollective, Codes: Codes{212}, Value: "size",
		Args: args(Comm, Value)},
	{Name: "MPI_File_set_info", Section: "14.2.8", Class: ObjectCollective, Codes: Codes{213},
		Args: args(Comm, Info)},
	{Name: "MPI_File_set_view", Section: "14.3", Class: ObjectCollective, Codes: Codes{214},
		Args: args(Comm, Disp, named("etype", Datatype), named("filetype", TargetType), named("datarep", Path), Info)},
	{Name: "MPI_File_seek_shared", Section: "14.4.4.3", Class: ObjectCollective, Codes: Codes{215}, Value: "offset",
		Args: args(Comm, Value, Other)},
	{Name: "MPI_File_set_atomicity", Section: "14.6.1", Class: ObjectCollective, Codes: Codes{216}, Value: "atomic",
		Args: args(Comm, Value)},
	{Name: "MPI_File_sync", Section: "14.6.1", Class: ObjectCollective, Codes: Codes{217}, Args: args(Comm)},

	{Name: "MPI_File_read_at", Section: "14.4.2", Class: FileAccess, Codes: Codes{218, 219},
		Args: args(Comm, offset, recvData, Status)},
	{Name: "MPI_File_read", Section: "14.4.3", Class: FileAccess, Codes: Codes{218, 219}, Alias: true, Pointer: Individual,
		Args: args(Comm, recvData, Status)},
	{Name: "MPI_File_read_shared", Section: "14.4.4.1", Class: FileAccess, Codes: Codes{218, 219}, Alias: true, Pointer: Shared,
		Args: args(Comm, recvData, Status)},
	{Name: "MPI_File_read_at_all", Section: "14.4.2", Class: FileCollective, Codes: Codes{220, 221},
		Args: args(Comm, offset, recvData, Status)},
	{Name: "MPI_File_read_all", Section: "14.4.3", Class: FileCollective, Codes: Codes{220, 221}, Alias: true, Pointer: Individual,
		Args: args(Comm, recvData, Status)},
	{Name: "MPI_File_read_ordered", Section: "14.4.4.2", Class: FileCollective, Codes: Codes{220}, Alias: true, Pointer: Shared,
		Args: args(Comm, recvData, Status)},
	{Name: "MPI_File_read_at_all_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{222},
		Args: args(Comm, offset, recvData)},
	{Name: "MPI_File_read_all_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{222}, Alias: true, Pointer: Individual,
		Args: args(Comm, recvData)},
	{Name: "MPI_File_read_ordered_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{222}, Alias: true, Pointer: Shared,
		Args: args(Comm, recvData)},
	{Name: "MPI_File_read_at_all_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{223},
		Args: args(Comm, Other, Status)},
	{Name: "MPI_File_read_all_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{223}, Alias: true, Pointer: Individual,
		Args: args(Comm, Other, Status)},
	{Name: "MPI_File_read_ordered_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{223}, Alias: true, Pointer: Shared,
		Args: args(Comm, Other, Status)},

	{Name: "MPI_File_write_at", Section: "14.4.2", Class: FileAccess, Codes: Codes{224, 225},
		Args: args(Comm, offset, sendData, Status)},
	{Name: "MPI_File_write", Section: "14.4.3", Class: FileAccess, Codes: Codes{224, 225}, Alias: true, Pointer: Individual,
		Args: args(Comm, sendData, Status)},
	{Name: "MPI_File_write_shared", Section: "14.4.4.1", Class: FileAccess, Codes: Codes{224, 225}, Alias: true, Pointer: Shared,
		Args: args(Comm, sendData, Status)},
	{Name: "MPI_File_write_at_all", Section: "14.4.2", Class: FileCollective, Codes: Codes{226, 227},
		Args: args(Comm, offset, sendData, Status)},
	{Name: "MPI_File_write_all", Section: "14.4.3", Class: FileCollective, Codes: Codes{226, 227}, Alias: true, Pointer: Individual,
		Args: args(Comm, sendData, Status)},
	{Name: "MPI_File_write_ordered", Section: "14.4.4.2", Class: FileCollective, Codes: Codes{226}, Alias: true, Pointer: Shared,
		Args: args(Comm, sendData, Status)},
	{Name: "MPI_File_write_at_all_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{228},
		Args: args(Comm, offset, sendData)},
	{Name: "MPI_File_write_all_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{228}, Alias: true, Pointer: Individual,
		Args: args(Comm, sendData)},
	{Name: "MPI_File_write_ordered_begin", Section: "14.4.5", Class: SplitBegin, Codes: Codes{228}, Alias: true, Pointer: Shared,
		Args: args(Comm, sendData)},
	{Name: "MPI_File_write_at_all_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{229},
		Args: args(Comm, Other, Status)},
	{Name: "MPI_File_write_all_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{229}, Alias: true, Pointer: Individual,
		Args: args(Comm, Other, Status)},
	{Name: "MPI_File_write_ordered_end", Section: "14.4.5", Class: SplitEnd, Codes: Codes{229}, Alias: true, Pointer: Shared,
		Args: args(Comm, Other, Status)},
}
