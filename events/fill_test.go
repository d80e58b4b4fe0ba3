package events

import (
	"math/rand/v2"
	"reflect"
	"strings"
)

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// fill gives v a random value, and leaves about a quarter of its parts zero.
func fill(v reflect.Value, random *rand.Rand) {
	number := func() int64 { return 1 + random.Int64N(1<<random.IntN(41)) }
	if v.Type() == reflect.TypeFor[Range]() {
		first := JobID(number())
		v.Set(reflect.ValueOf(Range{first, first + JobID(random.IntN(3))}))
		return
	}
	if v.Kind() != reflect.Struct && random.IntN(4) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), random)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1+random.IntN(20), 20))
		for i := range v.Len() {
			fill(v.Index(i), random)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 3 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, random)
			fill(value, random)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		v.SetString(strings.Repeat([]string{"a", "é", "\xff\n"}[random.IntN(3)], 1<<random.IntN(9)))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(random.Float64())
	case reflect.Int, reflect.Int64:
		v.SetInt(number() * int64(1-2*random.IntN(2)))
	case reflect.Uint64:
		v.SetUint(uint64(number()))
	default:
		panic("fill needs a case for " + v.Type().String())
	}
}
