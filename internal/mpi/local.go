package mpi

import (
	"path"
	"slices"
	"strings"
)

// These lists are of procedures without a row. Names are as C spells them, without "MPI_".

// alwaysAvailable may be called before MPI_Init and after MPI_Finalize (11.4.1).
// MPI 4.0 also lists the info getters that have since been deprecated.
var alwaysAvailable = strings.Fields(`
	Initialized Finalized Get_version Get_library_version Abi_* Info_* T_*
	Session_create_errhandler Session_call_errhandler Errhandler_free Errhandler_?2? Errhandler_toint Errhandler_fromint
	Error_string Error_class Add_error_* Remove_error_*`)

// harmless are local, and neither move a message nor bear on when one moves.
var harmless = strings.Fields(`
	*_c2f *_f2c *_toint *_fromint *_attr *_keyval *_errhandler *_get_name *_set_name Pcontrol *_get_info
	Attr_* Keyval_* Errhandler_* Status_* Group_* Op_* Type_* Pack Pack_* Unpack Unpack_* Aint_* Address Grequest_*
	Get_address Get_count Get_elements Get_elements_x Get_processor_name Get_hw_resource_info Test_cancelled
	Comm_rank Comm_size Comm_group Comm_compare Comm_test_inter Comm_remote_* Comm_get_parent
	Topo_test Dims_create Cartdim_get Cart_get Cart_rank Cart_coords Cart_shift Cart_map
	Graphdims_get Graph_get Graph_neighbors* Graph_map Dist_graph_neighbors*
	Wtime Wtick Query_thread Is_thread_main Alloc_mem Free_mem Reduce_local Register_datarep
	Open_port Close_port Publish_name Unpublish_name Lookup_name Session_get_* Session_set_info
	Win_get_group Win_shared_query
	File_seek File_delete File_get_position_shared File_get_amode File_get_atomicity File_get_byte_offset File_get_group File_get_position File_get_size
	File_get_type_extent File_get_view`)

// AlwaysAvailable reports whether a procedure is legal before MPI_Init and after MPI_Finalize.
func AlwaysAvailable(name string) bool { return listed(alwaysAvailable, name) }

// Harmless reports whether a trace can leave out a procedure's calls and still be judged whole.
func Harmless(name string) bool { return listed(harmless, name) || AlwaysAvailable(name) }

func listed(patterns []string, name string) bool {
	name = strings.TrimSuffix(name, "_c")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // the patterns are well formed
		return matches
	})
}
