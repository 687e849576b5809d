package check

import "github.com/rndv-project/rndv/internal/mpi"

// rule is one way to break the standard: its kind of finding, what the standard says, and what to try.
type rule struct {
	section  string // of MPI 5.0
	kind     Kind
	severity Severity
	text     string
	help     string
}

func (r rule) asWarning() rule {
	r.severity = Warning
	return r
}

// citedFor narrows a rule's section to the one that describes the call which breaks it.
func (r rule) citedFor(k call) string {
	switch row := mpi.Of(k.name); {
	case (r == ruleInvalidArgument || r == ruleSameSetting) && row.Section != "":
		return row.Section
	case r.kind == Deadlock && row.Object != "" && r != ruleLockCycle:
		return row.Section
	case r.kind == Deadlock && k.side == collectiveSide && !row.OneSided():
		return ruleCollectiveOrder.section
	case (r == ruleEarlyCompletion || r == ruleMisdelivery) && row.Class == mpi.Collective:
		return row.Section
	case r == ruleCollectiveArguments && row.Flow == mpi.Neighbors:
		return row.Section
	}
	return r.section
}

const reportIt = "report it to the library's authors, with this trace"

// Chapter 2. Terms and conventions.
var (
	ruleAliased = rule{"2.3", BufferOverlap, Error,
		"the send and receive buffers of one call must be disjoint",
		"use MPI_IN_PLACE or MPI_Sendrecv_replace, or a second buffer"}
	ruleHandleLeak = rule{"2.5.1", HandleLeak, Warning,
		"a handle holds memory in the library until it is freed",
		"free it once it is no longer needed"}
	ruleInvalidArgument = rule{"2.8", InvalidArgument, Error,
		"a call with an argument outside its range is erroneous",
		"check how the argument is computed on this rank"}
)

// Chapter 3. Point-to-point communication.
var (
	ruleBufferSize = rule{"3.2.2", BufferSize, Error,
		"a buffer is as many entries as its count says, and all of them must be the program's storage",
		"compare the count, which is in items and for a collective for each rank, with the size of the memory"}
	ruleLargeTag = rule{"3.2.3", Portability, Warning,
		"a library need allow no tag above 32767",
		"keep tags within that, or work them out from the attribute MPI_TAG_UB"}
	ruleTruncation = rule{"3.2.4", Truncation, Error,
		"a message must not be longer than its receive buffer",
		"raise the receive's count, or find the size first with MPI_Probe and MPI_Get_count"}
	rulePayload = rule{"3.2.4", Payload, Error,
		"a receive delivers the bytes that were sent", reportIt}
	ruleTruncationStatus = rule{"3.2.4", Status, Error,
		"a receive fails with MPI_ERR_TRUNCATE exactly when its message is too long", reportIt}
	ruleStatus = rule{"3.2.5", Status, Error,
		"a status gives the source, tag and size of the message that was matched", reportIt}
	ruleTypeMismatch = rule{"3.3.1", TypeMismatch, Error,
		"the basic types that are sent must be a prefix of those that the receive expects",
		"use the same datatype on both sides, or check that the tags pair the calls as you meant"}
	ruleUntyped = rule{"3.3.1", TypeMismatch, Warning,
		"MPI_BYTE matches only MPI_BYTE, though libraries let it pass between like machines",
		"use the same datatype on both sides"}
	ruleBufferType = rule{"3.3.1", BufferType, Error,
		"each entry of a buffer has the type that the datatype gives it",
		"use the datatype of the variable, or MPI_BYTE to move its bytes as they are"}
	ruleReadySend = rule{"3.4", ReadySend, Error,
		"a ready send may start only once its receive has been posted",
		"have the receiver say that it has posted, by a message or a barrier, or use MPI_Send"}
	ruleEarlyCompletion = rule{"3.4", EarlyCompletion, Error,
		"a synchronous send waits for its receive, a receive for its message, and a collective for the ranks whose data it needs", reportIt}
	ruleDeadlock = rule{"3.5", Deadlock, Error,
		"a blocking call returns only once the call that it waits for has been made",
		"reorder the calls, or post the receives first with MPI_Irecv, or use MPI_Sendrecv"}
	ruleUnsafeSend = rule{"3.5", UnsafeSend, Warning,
		"a standard send may wait for its receive, at any size",
		"use MPI_Sendrecv, or post the receives first"}
	ruleStall = rule{"3.5", Stall, Warning,
		"a call that needs other ranks returns only once they have made theirs",
		"begin with the rank that is listed first: see why it is not where the others are"}
	ruleOvertaking = rule{"3.5", Overtaking, Error,
		"two messages from one sender on one communicator that both fit a receive match in the order of sending", reportIt}
	ruleLostMessage = rule{"3.5", LostMessage, Error,
		"once a send and its receive have both started, they complete", reportIt}
	ruleBufferModified = rule{"3.7.2", BufferModified, Error,
		"a send buffer must not be changed until the send has completed",
		"wait for the request before writing to the buffer, or send from a copy"}
	ruleBufferOverlap = rule{"3.7.2", BufferOverlap, Error,
		"nothing else may use a receive buffer until the receive has completed",
		"complete the receive before its buffer is used, or give each use its own memory"}
	ruleFreedBuffer = rule{"3.7.2", BufferFreed, Error,
		"a buffer must stay allocated until its operation has completed",
		"complete the operation before the memory is freed, or its function returns"}
	ruleFreedReceive = rule{"3.7.3", RequestLeak, Warning,
		"once a receive's request is freed, nothing says when its buffer has been filled",
		"complete the receive with MPI_Wait"}
	ruleEndlessPoll = rule{"3.7.4", Deadlock, Warning,
		"a poll succeeds only once the call that it waits for has been made",
		"compare the peer, tag and communicator on both sides"}
	ruleMessageLeak = rule{"3.8.2", RequestLeak, Error,
		"a message that a matched probe has taken can be received only by MPI_Mrecv or MPI_Imrecv",
		"receive the message through its handle"}
)

// Chapter 4. Partitioned communication.
var (
	rulePartitionedSize = rule{"4.2.1", Truncation, Error,
		"a partitioned send and its receive have the same size, however they are partitioned",
		"make the partitions times the count the same on both sides"}
)

// Chapter 5. Datatypes.
var (
	ruleDatatype = rule{"5.1.6", Datatype, Warning,
		"a datatype's size and bounds follow from its type map",
		"set the bounds explicitly with MPI_Type_create_resized, and " + reportIt}
	ruleSelfOverlap = rule{"5.1.11", BufferOverlap, Error,
		"the datatype of a receive must not name any byte twice",
		"check the type's strides, displacements and extent with replay type"}
)

// Chapter 6. Collective communication.
var (
	ruleCollectiveArguments = rule{"6.1", CollectiveMismatch, Error,
		"the ranks of a collective agree on its root and operator, and each receives exactly the type signature that is sent to it",
		"pass the same root, operator, count and type on every rank"}
	ruleSameSetting = rule{"6.1", CollectiveMismatch, Error,
		"an argument that sets something for a whole group is the same on every rank",
		"pass the same value on every rank"}
	ruleMisdelivery = rule{"6.1", Payload, Error,
		"a collective delivers each block that was sent, in its place", reportIt}
	ruleOperand = rule{"6.9.2", InvalidArgument, Error,
		"a predefined operator is defined only for some predefined datatypes",
		"use a datatype that the operator allows, or an operator of your own"}
	ruleUnportableOperand = rule{"6.9.2", Portability, Warning,
		"a library need not allow a predefined operator on other datatypes than the standard lists",
		"use a listed type, such as MPI_SIGNED_CHAR for MPI_CHAR"}
	ruleAbandonedCollective = rule{"6.12", InvalidArgument, Error,
		"a collective or partitioned request can be neither cancelled nor freed while it is active",
		"complete it with MPI_Wait"}
	ruleUnsafeCollective = rule{"6.14", UnsafeSend, Warning,
		"any collective may wait until every rank has entered it",
		"make the calls in the same order on every rank, or use a nonblocking collective"}
	ruleCollectiveOrder = rule{"6.14", CollectiveMismatch, Error,
		"all ranks of a communicator make the same collective calls in the same order",
		"look for a collective inside a branch or loop that depends on the rank"}
)

// Chapter 8. Virtual topologies.
var (
	ruleEdges = rule{"8.5.4", CollectiveMismatch, Error,
		"each edge of a topology is known to both of its ends",
		"list every destination among that rank's sources, as often"}
)

// Chapter 11. Initialization and finalization.
var (
	ruleBeforeInit = rule{"11.2.1", Lifecycle, Error,
		"but for a few inquiries, MPI may be called only after MPI_Init",
		"move the call after MPI_Init; look also at constructors of global objects"}
	ruleInitOnce = rule{"11.2.1", Lifecycle, Error,
		"a process calls MPI_Init only once",
		"ask MPI_Initialized first"}
	ruleAbandoned = rule{"11.2.2", Deadlock, Error,
		"a rank makes no more calls once it has entered MPI_Finalize",
		"compare the peer, tag and communicator on both sides, and how often each side makes the call"}
	ruleRequestLeak = rule{"11.2.2", RequestLeak, Error,
		"every operation must be completed, or its request freed, before MPI_Finalize",
		"call MPI_Wait on the request, also after MPI_Cancel"}
	ruleUnmatchedSend = rule{"11.2.2", UnmatchedSend, Error,
		"every message must be received before its destination calls MPI_Finalize",
		"compare the peer, tag and communicator on both sides, and how often each side makes the call"}
	ruleAfterFinalize = rule{"11.2.2", Lifecycle, Error,
		"but for a few inquiries, MPI may not be called after MPI_Finalize",
		"move the call before MPI_Finalize; look also at destructors and exit handlers"}
	ruleNoFinalize = rule{"11.2.2", Lifecycle, Error,
		"a process that has called MPI_Init must call MPI_Finalize before it exits",
		"call MPI_Finalize on every path, or MPI_Abort to end the whole job on an error"}
	ruleAborted = rule{"11.4.2", Aborted, Error,
		"a rank that crashes or aborts ends the whole job",
		"begin with this rank: the others were only stopped because of it"}
	ruleThreadLevel = rule{"11.2.1", ThreadSafety, Error,
		"threads may call MPI only as far as the level that the library provided allows",
		"ask MPI_Init_thread for a higher level, and check the one that it provides"}
	ruleThreadConflict = rule{"11.6.2", ThreadSafety, Error,
		"two threads may not at once complete one request, or be in collectives on one communicator, window or file",
		"order the two calls with a lock, or give each thread a request or a duplicate of its own"}
)

// Chapter 12. One-sided communication.
var (
	ruleFreedWindow = rule{"12.2.5", BufferFreed, Error,
		"a window's memory may be freed only once MPI_Win_free has returned, or it has been detached",
		"free the window first"}
	ruleOriginModified = rule{"12.3", BufferModified, Error,
		"an origin buffer must not be changed until its operation has completed at the origin",
		"complete the operation first, with MPI_Win_flush_local or the end of its epoch"}
	ruleOriginRace = rule{"12.3", RMARace, Error,
		"until an operation has completed at the origin, nothing else may write its buffer, or use one that it writes",
		"give each operation its own buffer, or complete the first before starting the second"}
	ruleWindowBounds = rule{"12.3.1", OutOfBounds, Error,
		"the target buffer must fit in the target's window, or in memory that it has attached",
		"check the displacement, which counts in the target's unit, and the window's size, which is in bytes"}
	ruleTargetType = rule{"12.3.1", TypeMismatch, Error,
		"the origin and the target of a transfer match as a send and its receive do",
		"use the same basic types on both sides"}
	ruleTargetSize = rule{"12.3.1", Truncation, Error,
		"the data of a one-sided transfer must fit in the buffer that it goes to",
		"compare the origin's count and datatype with the target's"}
	ruleNoEpoch = rule{"12.5", Epoch, Error,
		"a window may be accessed only within an access epoch that includes the target",
		"open one with MPI_Win_fence, MPI_Win_start or MPI_Win_lock"}
	ruleSynchronization = rule{"12.5", Epoch, Error,
		"an epoch is closed by the call that pairs with its opening, before another one opens or the window is freed",
		"pair fence with fence, start with complete, post with wait, and lock with unlock, on every path"}
	ruleUnsafeStart = rule{"12.5.2", UnsafeSend, Warning,
		"MPI_Win_start may wait until its targets have posted",
		"call MPI_Win_post first"}
	ruleLockedAndExposed = rule{"12.5.3", Epoch, Error,
		"a window must not be locked while it is exposed by MPI_Win_post",
		"put a barrier between the two kinds of epoch"}
	ruleAssertion = rule{"12.5.5", Epoch, Error,
		"an assertion must be true, and some must be given by all the ranks concerned or by none",
		"pass 0, which asserts nothing"}
	ruleWindowRace = rule{"12.7", RMARace, Error,
		"the outcome of conflicting accesses to a window is undefined; rndv calls that an error, though the standard does not",
		"complete one before the other begins, or hold an exclusive lock, or use accumulates"}
	ruleUncertainValue = rule{"12.7", RMARace, Warning,
		"in the unified model a location may be read while another rank updates it, but what is read is not certain",
		"read it only after the call that ends the epoch, or that tells this rank of its end"}
	ruleMixedOperators = rule{"12.7", RMARace, Warning,
		"concurrent accumulates are atomic only if they have the same operator, or MPI_NO_OP",
		"use one operator for these bytes, or order the accumulates"}
	ruleMessageInWindow = rule{"12.7", RMARace, Warning,
		"memory that another call sends from or receives into has no certain value while a one-sided call accesses it",
		"complete one before the other begins"}
)

// ARMCI has no standard, so these cite where MPI has the same rule for windows.
var (
	ruleHandleBuffer = rule{"12.3", BufferModified, Error,
		"the buffer of a nonblocking transfer must not be changed until its handle has completed",
		"call ARMCI_Wait before writing to the buffer"}
	ruleHandleOverlap = rule{"12.3", BufferOverlap, Error,
		"the destination of a nonblocking get is undefined until its handle has completed",
		"call ARMCI_Wait before using the buffer"}
	ruleOutOfBounds = rule{"12.3.1", OutOfBounds, Error,
		"a one-sided call may name only memory that its target has from ARMCI_Malloc",
		"check the base address for that rank, and that strides and the first count are in bytes"}
	ruleNotHeld = rule{"12.5.3", InvalidArgument, Error,
		"only the rank that holds a mutex may unlock it",
		"compare the mutex and the rank with those of the lock"}
	ruleRMARace = rule{"12.7", RMARace, Error,
		"of two accesses to the same bytes, one of which changes them, one must be complete before the other begins",
		"put ARMCI_Barrier or GA_Sync between them, or a fence and then a message, or hold a mutex around both"}
	ruleStaleValue = rule{"12.7", Payload, Error,
		"a read returns what the writes ordered before it have left", reportIt}
	ruleNoSerialOrder = rule{"12.7.1", Payload, Error,
		"the atomics on one word take effect one at a time", reportIt}
	ruleLockCycle = rule{"12.7.3", Deadlock, Error,
		"a lock may not be granted until the rank that holds it has unlocked it",
		"take locks in the same order on every rank, and unlock before waiting for another rank"}
)

// Chapter 14. I/O.
var (
	ruleAccessMode = rule{"14.2.1", InvalidArgument, Error,
		"a file is opened with one consistent access mode, and used as that allows",
		"check the mode that is given to MPI_File_open"}
	ruleFileBusy = rule{"14.4.5", InvalidArgument, Error,
		"an access to a file is completed by its own end call or wait, before a call that needs the file at rest",
		"pair each begin with its end, and wait for each request, first"}
	ruleFileRace = rule{"14.6.1", FileRace, Warning,
		"outside atomic mode, conflicting accesses that nothing orders leave the file's data undefined",
		"give each rank its own bytes, or put MPI_File_sync, a barrier and MPI_File_sync between them"}
)
