package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// pageRoots are the types that the page sends or is sent. Those that they hold come with them.
var pageRoots = strings.Fields(`
	view.Overview view.Run view.Picture view.Filter view.Explanation view.Step view.Layout view.Traffic view.Latencies view.Line view.LineCalls view.LayoutRequest transport.Table
	check.Report check.Frame ref.ExploreResponse ref.RunResponse ref.SettingsResponse ref.Model web.pageData`)

// pageNames has the types whose Go names would clash, or say too little without their package.
var pageNames = map[string]string{
	"check.Event": "CallEvent", "view.Point": "Sample", "ref.ExploreResponse": "Search",
	"ref.RunResponse": "RunReport", "ref.SettingsResponse": "Settings", "ref.Model": "ModelRequest",
}

// typeScript writes Go types as what encoding/json makes of them. A field's tag "ts" says what its Go type cannot.
type typeScript struct{ interfaces map[string]string }

func pageTypes(root string) (string, error) {
	config := packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedImports, Dir: root}
	loaded, err := packages.Load(&config, "./ref", "./ref/check", "./ref/transport", "./ref/internal/view", "./web")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		return "", cmp.Or(err, errors.New("the module does not compile"))
	}
	ts := typeScript{map[string]string{}}
	for _, p := range loaded {
		for _, name := range pageRoots {
			if name, isHere := strings.CutPrefix(name, p.Name+"."); isHere {
				ts.spell(p.Types.Scope().Lookup(name).Type())
			}
		}
	}
	text := "// " + notice + "\n"
	for _, name := range slices.Sorted(maps.Keys(ts.interfaces)) {
		text += fmt.Sprintf("export interface %s { %s }\n", name, ts.interfaces[name])
	}
	return text + `export type Model = Required<Pick<ModelRequest, "profile" | "set" | "faults" | "seed">>;` + "\n", nil
}

func (ts typeScript) spell(of types.Type) string {
	if marshals, _, _ := types.LookupFieldOrMethod(of, false, nil, "MarshalText"); marshals != nil {
		return "string"
	}
	switch t := of.Underlying().(type) {
	case *types.Pointer:
		return ts.spell(t.Elem()) + " | null"
	case *types.Map:
		return "Record<string, " + ts.spell(t.Elem()) + ">"
	case *types.Array:
		return "[" + strings.Join(slices.Repeat([]string{ts.spell(t.Elem())}, int(t.Len())), ", ") + "]"
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return "string"
		}
		return ts.spell(t.Elem()) + "[]"
	case *types.Struct:
		named := types.Unalias(of).(*types.Named).Obj()
		name := cmp.Or(pageNames[named.Pkg().Name()+"."+named.Name()], strings.ToUpper(named.Name()[:1])+named.Name()[1:])
		ts.interfaces[name] = strings.Join(ts.fields(t), "; ")
		return name
	case *types.Basic:
		return cmp.Or(map[types.BasicKind]string{types.String: "string", types.Bool: "boolean"}[t.Kind()], "number")
	}
	return "unknown"
}

func (ts typeScript) fields(t *types.Struct) (fields []string) {
	for i := range t.NumFields() {
		field := t.Field(i)
		tag := reflect.StructTag(t.Tag(i))
		name, options, _ := strings.Cut(tag.Get("json"), ",")
		switch inner, isStruct := field.Type().Underlying().(*types.Struct); {
		case name == "" && field.Embedded() && isStruct:
			for _, promoted := range ts.fields(inner) {
				if !slices.Contains(fields, promoted) {
					fields = append(fields, promoted)
				}
			}
		case name == "-" || !field.Exported():
		case tag.Get("ts") != "" && options == "omitzero":
			fields = append(fields, name+"?: "+tag.Get("ts"))
		case tag.Get("ts") != "":
			fields = append(fields, name+": "+tag.Get("ts"))
		case strings.HasPrefix(options, "omit"):
			fields = append(fields, name+"?: "+strings.TrimSuffix(ts.spell(field.Type()), " | null"))
		default:
			fields = append(fields, cmp.Or(name, field.Name())+": "+ts.spell(field.Type()))
		}
	}
	return fields
}
