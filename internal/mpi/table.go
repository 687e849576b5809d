package mpi

import "slices"

// Argument lists that many procedures share.
var (
	sendData     = send(Buffer, Count, Type)
	recvData     = recv(Buffer, Count, Type)
	sendVarying  = send(Buffer, Counts, Displs, Type)
	recvVarying  = recv(Buffer, Counts, Displs, Type)
	sendMixed    = send(Buffer, Counts, Displs, Types)
	recvMixed    = recv(Buffer, Counts, Displs, Types)
	destination  = send(Peer, Tag)
	source       = recv(Peer, Tag)
	operands     = args(send(Buffer), recv(Buffer), both(Count, Type), Op)
	transmission = args(sendData, destination, Comm)
)

// table has a row for each procedure that rndv models.
//
// A code is the procedure's traces.Call in that form. Stored traces hold it, so it never changes.
// Procedures that differ only in name share a row, and traces.Event.Name tells them apart.
var table = slices.Concat(messaging, of("win", windows), of("file", files))

var messaging = []Procedure{
	// Chapter 3, point-to-point communication.
	{Name: "MPI_Send", Section: "3.2.1", Class: Transfer, Codes: Codes{5, 9, 13}, Args: transmission},
	{Name: "MPI_Bsend", Section: "3.4", Class: Transfer, Codes: Codes{6, 10, 14}, Args: transmission, Mode: Buffered},
	{Name: "MPI_Ssend", Section: "3.4", Class: Transfer, Codes: Codes{7, 11, 15}, Args: transmission, Mode: Synchronous},
	{Name: "MPI_Rsend", Section: "3.4", Class: Transfer, Codes: Codes{8, 12, 16}, Args: transmission, Mode: Ready},
	{Name: "MPI_Recv", Section: "3.2.4", Class: Transfer, Codes: Codes{17, 18, 19},
		Args: args(recvData, source, Comm, Status)},
	{Name: "MPI_Sendrecv", Section: "3.2.7", Class: Transfer, Codes: Codes{20, 22},
		Args: args(sendData, destination, recvData, source, Comm, Status)},
	{Name: "MPI_Sendrecv_replace", Section: "3.2.7", Class: Transfer, Codes: Codes{21, 23},
		Args: args(both(Buffer, Count, Type), destination, source, Comm, Status)},
	{Name: "MPI_Mrecv", Section: "3.8.3", Class: Transfer, Codes: Codes{28, 29}, Args: args(recvData, Message, Status)},

	{Name: "MPI_Probe", Section: "3.8.1", Class: Probe, Codes: Codes{24}, Args: args(source, Comm, Status)},
	{Name: "MPI_Iprobe", Section: "3.8.1", Class: Probe, Codes: Codes{25}, Args: args(source, Comm, Flag, Status)},
	{Name: "MPI_Mprobe", Section: "3.8.2", Class: Probe, Codes: Codes{26}, Args: args(source, Comm, Message, Status)},
	{Name: "MPI_Improbe", Section: "3.8.2", Class: Probe, Codes: Codes{27},
		Args: args(source, Comm, Flag, Message, Status)},

	{Name: "MPI_Wait", Section: "3.7.3", Class: Completion, Codes: Codes{32}, Args: args(Request, Status)},
	{Name: "MPI_Test", Section: "3.7.3", Class: Completion, Codes: Codes{36}, Args: args(Request, Flag, Status)},
	{Name: "MPI_Waitall", Section: "3.7.5", Class: Completion, Codes: Codes{33}, Args: args(Count, Requests, Status)},
	{Name: "MPI_Testall", Section: "3.7.5", Class: Completion, Codes: Codes{37},
		Args: args(Count, Requests, Flag, Status)},
	{Name: "MPI_Waitany", Section: "3.7.5", Class: Completion, Codes: Codes{34},
		Args: args(Count, Requests, Index, Status)},
	{Name: "MPI_Testany", Section: "3.7.5", Class: Completion, Codes: Codes{38},
		Args: args(Count, Requests, Index, Flag, Status)},
	{Name: "MPI_Waitsome", Section: "3.7.5", Class: Completion, Codes: Codes{35},
		Args: args(Count, Requests, Other, Index, Status)},
	{Name: "MPI_Testsome", Section: "3.7.5", Class: Completion, Codes: Codes{39},
		Args: args(Count, Requests, Flag, Index, Status)}, // a count of none is its flag
	{Name: "MPI_Request_get_status", Section: "3.7.6", Class: Completion, Codes: Codes{40}, Peeks: true,
		Args: args(Request, Flag, Status)},
	{Name: "MPI_Request_get_status_any", Section: "3.7.6", Class: Completion, Codes: Codes{159}, Peeks: true,
		Args: args(Count, Requests, Index, Flag, Status)},
	{Name: "MPI_Request_get_status_all", Section: "3.7.6", Class: Completion, Codes: Codes{160}, Peeks: true,
		Args: args(Count, Requests, Flag, Status)},
	{Name: "MPI_Request_get_status_some", Section: "3.7.6", Class: Completion, Codes: Codes{161}, Peeks: true,
		Args: args(Count, Requests, Flag, Index, Status)},

	{Name: "MPI_Request_free", Section: "3.7.3", Class: OnRequests, Codes: Codes{42}, Args: args(Request)},
	{Name: "MPI_Cancel", Section: "3.8.4", Class: OnRequests, Codes: Codes{41}, Args: args(Request)},
	{Name: "MPI_Start", Section: "3.9", Class: OnRequests, Codes: Codes{30}, Args: args(Request)},
	{Name: "MPI_Startall", Section: "3.9", Class: OnRequests, Codes: Codes{31}, Args: args(Count, Requests)},

	{Name: "MPI_Buffer_attach", Section: "3.6", Class: Local, Codes: Codes{43}, Args: args(Other, Value), Value: "size"},
	{Name: "MPI_Buffer_detach", Section: "3.6", Class: Local, Codes: Codes{44}, Args: args(Other, Other)},
	{Name: "MPI_Buffer_flush", Section: "3.6", Class: Local, Codes: Codes{162}},
	{Name: "MPI_Comm_attach_buffer", Section: "3.6", Class: Local, Codes: Codes{163}, Value: "size",
		Args: args(Comm, Other, Value)},
	{Name: "MPI_Comm_detach_buffer", Section: "3.6", Class: Local, Codes: Codes{164}, Args: args(Comm, Other, Other)},
	{Name: "MPI_Comm_flush_buffer", Section: "3.6", Class: Local, Codes: Codes{165}, Args: args(Comm)},

	// Chapter 4, partitioned communication. A count is that of one partition.
	{Name: "MPI_Psend_init", Section: "4.2.1", Class: Partitioned, Codes: Codes{166}, Value: "partitions",
		Args: args(send(Buffer), Value, send(Count, Type), destination, Comm, Info, NewRequest)},
	{Name: "MPI_Precv_init", Section: "4.2.1", Class: Partitioned, Codes: Codes{167}, Value: "partitions",
		Args: args(recv(Buffer), Value, recv(Count, Type), source, Comm, Info, NewRequest)},
	{Name: "MPI_Pready", Section: "4.2.1", Class: OnPartitions, Codes: Codes{168}, Args: args(Partitions, Request)},
	{Name: "MPI_Pready_range", Section: "4.2.1", Class: OnPartitions, Codes: Codes{168}, Alias: true,
		Args: args(Other, Partitions, Request)},
	{Name: "MPI_Pready_list", Section: "4.2.1", Class: OnPartitions, Codes: Codes{168}, Alias: true,
		Args: args(Other, Partitions, Request)},
	{Name: "MPI_Parrived", Section: "4.2.2", Class: OnPartitions, Codes: Codes{169},
		Args: args(Request, Partitions, Flag)},

	// Chapter 5, datatypes. All constructors share a row: the type's definition says which it was.
	{Name: "MPI_Type_create", Class: Local, Codes: Codes{98}, Args: args(Datatype)},
	{Name: "MPI_Type_commit", Section: "5.1.9", Class: Local, Codes: Codes{99}, Args: args(Datatype)},
	{Name: "MPI_Type_free", Section: "5.1.9", Class: Local, Codes: Codes{100}, Args: args(Datatype)},

	// Chapter 6, collective communication.
	{Name: "MPI_Barrier", Section: "6.3", Class: Collective, Codes: Codes{45, 62, 129}, Flow: AllToAll, Args: args(Comm)},
	{Name: "MPI_Bcast", Section: "6.4", Class: Collective, Codes: Codes{46, 63, 130}, Flow: RootToAll,
		Args: args(sendData, Root, Comm)},
	{Name: "MPI_Gather", Section: "6.5", Class: Collective, Codes: Codes{47, 64, 131}, Flow: AllToRoot, Blocks: Recv,
		Args: args(sendData, recvData, Root, Comm)},
	{Name: "MPI_Gatherv", Section: "6.5", Class: Collective, Codes: Codes{48, 65, 132}, Flow: AllToRoot, Blocks: Recv,
		Args: args(sendData, recvVarying, Root, Comm)},
	{Name: "MPI_Scatter", Section: "6.6", Class: Collective, Codes: Codes{49, 66, 133}, Flow: RootToAll, Blocks: Send,
		Args: args(sendData, recvData, Root, Comm)},
	{Name: "MPI_Scatterv", Section: "6.6", Class: Collective, Codes: Codes{50, 67, 134}, Flow: RootToAll, Blocks: Send,
		Args: args(sendVarying, recvData, Root, Comm)},
	{Name: "MPI_Allgather", Section: "6.7", Class: Collective, Codes: Codes{51, 68, 135}, Flow: AllToAll, Blocks: Recv,
		Args: args(sendData, recvData, Comm)},
	{Name: "MPI_Allgatherv", Section: "6.7", Class: Collective, Codes: Codes{52, 69, 136}, Flow: AllToAll, Blocks: Recv,
		Args: args(sendData, recvVarying, Comm)},
	{Name: "MPI_Alltoall", Section: "6.8", Class: Collective, Codes: Codes{53, 70, 137}, Flow: AllToAll, Blocks: Both,
		Args: args(sendData, recvData, Comm)},
	{Name: "MPI_Alltoallv", Section: "6.8", Class: Collective, Codes: Codes{54, 71, 138}, Flow: AllToAll, Blocks: Both,
		Args: args(sendVarying, recvVarying, Comm)},
	{Name: "MPI_Alltoallw", Section: "6.8", Class: Collective, Codes: Codes{55, 72, 139}, Flow: AllToAll, Blocks: Both,
		Args: args(sendMixed, recvMixed, Comm)},
	{Name: "MPI_Reduce", Section: "6.9.1", Class: Collective, Codes: Codes{56, 73, 140}, Flow: AllToRoot,
		Args: args(operands, Root, Comm)},
	{Name: "MPI_Allreduce", Section: "6.9.6", Class: Collective, Codes: Codes{57, 74, 141}, Flow: AllToAll,
		Args: args(operands, Comm)},
	{Name: "MPI_Reduce_scatter", Section: "6.10.2", Class: Collective, Codes: Codes{58, 75, 142}, Flow: AllToAll, Blocks: Send,
		Args: args(send(Buffer), recv(Buffer, Counts), both(Type), Op, Comm)},
	{Name: "MPI_Reduce_scatter_block", Section: "6.10.1", Class: Collective, Codes: Codes{59, 76, 143},
		Flow: AllToAll, Blocks: Send,
		Args: args(operands, Comm)},
	{Name: "MPI_Scan", Section: "6.11.1", Class: Collective, Codes: Codes{60, 77, 144}, Flow: Prefix,
		Args: args(operands, Comm)},
	{Name: "MPI_Exscan", Section: "6.11.2", Class: Collective, Codes: Codes{61, 78, 145}, Flow: ExclusivePrefix,
		Args: args(operands, Comm)},
	{Name: "MPI_Op_create", Section: "6.9.5", Class: Local, Codes: Codes{170}, Value: "id",
		Args: args(Other, Other, Value)},
	{Name: "MPI_Op_free", Section: "6.9.5", Class: Local, Codes: Codes{171}, Value: "id", Args: args(Value)},

	// Chapter 7, groups and communicators. All that make a group share a row.
	{Name: "MPI_Group_create", Class: Local, Codes: Codes{172}, Value: "id", Args: args(Value, Group)},
	{Name: "MPI_Group_free", Section: "7.3.3", Class: Local, Codes: Codes{173}, Value: "id", Args: args(Value)},
	{Name: "MPI_Comm_dup", Section: "7.4.2", Class: Duplicator, Codes: Codes{79, 81}, Args: args(Comm, NewComm)},
	{Name: "MPI_Comm_dup_with_info", Section: "7.4.2", Class: Duplicator, Codes: Codes{80, 82},
		Args: args(Comm, Info, NewComm)},
	{Name: "MPI_Comm_split", Section: "7.4.2", Class: Constructor, Codes: Codes{83}, Args: args(Comm, Color, Other, NewComm)},
	{Name: "MPI_Comm_split_type", Section: "7.4.2", Class: Constructor, Codes: Codes{84},
		Args: args(Comm, others(2), Info, NewComm)},
	{Name: "MPI_Comm_create", Section: "7.4.2", Class: Constructor, Codes: Codes{85}, Args: args(Comm, Other, NewComm)},
	{Name: "MPI_Comm_create_group", Section: "7.4.2", Class: GroupConstructor, Codes: Codes{86},
		Args: args(Comm, Other, Tag, NewComm)},
	{Name: "MPI_Comm_create_from_group", Section: "7.4.2", Class: GroupConstructor, Codes: Codes{87},
		Args: args(others(2), Info, Other, NewComm)},
	{Name: "MPI_Intercomm_create", Section: "7.6.2", Class: GroupConstructor, Codes: Codes{93},
		Args: args(Comm, others(4), NewComm)},
	{Name: "MPI_Intercomm_create_from_groups", Section: "7.6.2", Class: GroupConstructor, Codes: Codes{94},
		Args: args(others(5), Info, Other, NewComm)},
	{Name: "MPI_Intercomm_merge", Section: "7.6.2", Class: Constructor, Codes: Codes{95},
		Args: args(Comm, Other, NewComm)},
	{Name: "MPI_Comm_free", Section: "7.4.3", Class: Local, Codes: Codes{97}, Args: args(Comm)},
	{Name: "MPI_Comm_set_info", Section: "7.4.4", Class: Local, Codes: Codes{96}, Args: args(Comm, Info)},

	// Chapter 8, virtual topologies.
	{Name: "MPI_Cart_create", Section: "8.5.1", Class: Constructor, Codes: Codes{88},
		Args: args(Comm, Other, Dims, others(2), NewComm)},
	{Name: "MPI_Cart_sub", Section: "8.5.7", Class: Constructor, Codes: Codes{89}, Args: args(Comm, Other, NewComm)},
	{Name: "MPI_Graph_create", Section: "8.5.3", Class: Constructor, Codes: Codes{90},
		Args: args(Comm, others(4), NewComm)},
	{Name: "MPI_Dist_graph_create", Section: "8.5.4", Class: Constructor, Codes: Codes{91},
		Args: args(Comm, others(5), Info, Other, NewComm)},
	{Name: "MPI_Dist_graph_create_adjacent", Section: "8.5.4", Class: Constructor, Codes: Codes{92},
		Args: args(Comm, others(6), Info, Other, NewComm)},
	{Name: "MPI_Neighbor_allgather", Section: "8.6.1", Class: Collective, Codes: Codes{127, 128, 146},
		Flow: Neighbors, Blocks: Recv, Args: args(sendData, recvData, Comm)},
	{Name: "MPI_Neighbor_allgatherv", Section: "8.6.1", Class: Collective, Codes: Codes{147, 148, 149}, Flow: Neighbors, Blocks: Recv,
		Args: args(sendData, recvVarying, Comm)},
	{Name: "MPI_Neighbor_alltoall", Section: "8.6.2", Class: Collective, Codes: Codes{150, 151, 152}, Flow: Neighbors, Blocks: Both,
		Args: args(sendData, recvData, Comm)},
	{Name: "MPI_Neighbor_alltoallv", Section: "8.6.2", Class: Collective, Codes: Codes{153, 154, 155}, Flow: Neighbors, Blocks: Both,
		Args: args(sendVarying, recvVarying, Comm)},
	{Name: "MPI_Neighbor_alltoallw", Section: "8.6.2", Class: Collective, Codes: Codes{156, 157, 158}, Flow: Neighbors, Blocks: Both,
		Args: args(sendMixed, recvMixed, Comm)},

	// Chapter 11, the life of a process.
	{Name: "MPI_Init", Section: "11.2.1", Class: Lifecycle, Codes: Codes{1}, Args: others(2)},
	{Name: "MPI_Finalize", Section: "11.2.2", Class: Lifecycle, Codes: Codes{2}},
	{Name: "MPI_Session_init", Section: "11.3.1", Class: Lifecycle, Codes: Codes{174}, Args: others(3)},
	{Name: "MPI_Session_finalize", Section: "11.3.1", Class: Lifecycle, Codes: Codes{175}, Args: others(1)},
	{Name: "MPI_Abort", Section: "11.4.2", Class: Lifecycle, Codes: Codes{3}, Args: args(Comm, Value), Value: "code"},
	// These make an inter-communicator, as MPI_Intercomm_create does. A child's part is named "comm_get_parent".
	{Name: "MPI_Comm_spawn", Section: "11.8.2", Class: GroupConstructor, Codes: Codes{230},
		Args: args(others(3), Info, Other, Comm, NewComm, Other)},
	{Name: "MPI_Comm_spawn_multiple", Section: "11.8.3", Class: GroupConstructor, Codes: Codes{230}, Alias: true,
		Args: args(others(6), Comm, NewComm, Other)},
	{Name: "MPI_Comm_accept", Section: "11.9.2", Class: GroupConstructor, Codes: Codes{230}, Alias: true,
		Args: args(Other, Info, Other, Comm, NewComm)},
	{Name: "MPI_Comm_connect", Section: "11.9.3", Class: GroupConstructor, Codes: Codes{230}, Alias: true,
		Args: args(Other, Info, Other, Comm, NewComm)},

	// ARMCI. Its rows list what an event holds, which is not the order of C.
	// Each collective completes the rank's transfers, and then is a barrier.
	{Name: "ARMCI_Init", Class: ArmciCollective, Codes: Codes{101}, Flow: AllToAll},
	{Name: "ARMCI_Finalize", Class: ArmciCollective, Codes: Codes{102}, Flow: AllToAll},
	{Name: "ARMCI_Malloc", Class: ArmciCollective, Codes: Codes{103}, Flow: AllToAll,
		Args: args(Address, Value), Value: "size"},
	{Name: "ARMCI_Free", Class: ArmciCollective, Codes: Codes{104}, Flow: AllToAll, Args: args(Address)},
	{Name: "ARMCI_Create_mutexes", Class: ArmciCollective, Codes: Codes{105},
		Flow: AllToAll, Args: args(Value), Value: "count"},
	{Name: "ARMCI_Destroy_mutexes", Class: ArmciCollective, Codes: Codes{106}, Flow: AllToAll},
	{Name: "ARMCI_Barrier", Class: ArmciCollective, Codes: Codes{107}, Flow: AllToAll},
	{Name: "ARMCI_Put", Class: ArmciTransfer, Codes: Codes{108, 111}, Args: args(Target, Data)},
	{Name: "ARMCI_Get", Class: ArmciTransfer, Codes: Codes{109, 112}, Args: args(Target)},
	{Name: "ARMCI_Acc", Class: ArmciTransfer, Codes: Codes{110, 113}, Args: args(Target, Data, Element, Scale)},
	{Name: "ARMCI_Fetch_add", C: "ARMCI_Rmw", Class: ArmciAtomic, Codes: Codes{118},
		Args: args(Target, Value, Element), Value: "value"},
	{Name: "ARMCI_Swap", C: "ARMCI_Rmw", Class: ArmciAtomic, Codes: Codes{119},
		Args: args(Target, Value, Element), Value: "value"},
	{Name: "ARMCI_Wait", Class: ArmciOrder, Codes: Codes{114}, Args: args(Handle)},
	{Name: "ARMCI_Test", Class: ArmciOrder, Codes: Codes{115}, Args: args(Handle)},
	{Name: "ARMCI_WaitProc", Class: ArmciOrder, Codes: Codes{116}, Args: args(Target)},
	{Name: "ARMCI_WaitAll", Class: ArmciOrder, Codes: Codes{122}},
	{Name: "ARMCI_Fence", Class: ArmciOrder, Codes: Codes{117}, Args: args(Target)},
	{Name: "ARMCI_AllFence", Class: ArmciOrder, Codes: Codes{123}},
	{Name: "ARMCI_Lock", Class: ArmciOrder, Codes: Codes{120}, Args: args(Target, Value), Value: "mutex"},
	{Name: "ARMCI_Unlock", Class: ArmciOrder, Codes: Codes{121}, Args: args(Target, Value), Value: "mutex"},

	// What a scenario does to its own memory. A recorder cannot see these.
	{Name: "armci_wait_flag", Class: ArmciOrder, Codes: Codes{124}, Args: args(Address, Value), Value: "value"},
	{Name: "store", Class: Memory, Codes: Codes{125}, Args: args(Address, Data)},
	{Name: "load", Class: Memory, Codes: Codes{126}, Args: args(Address)},

	// Time outside the library, and a procedure that is known only by name.
	{Name: "compute", Codes: Codes{4}},
	{Name: "MPI_Unmodelled", Codes: Codes{0}, Args: args(Comm)},
}
