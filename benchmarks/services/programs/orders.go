// Calls the partner for each order, after it has logged the order or signed it: orders ADDRESS
package main

import (
	"crypto/sha256"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func order(prepare func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		prepare()
		answer, err := client.Get("http://" + os.Getenv("PARTNER"))
		if err != nil {
			panic(err)
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		w.Write(body)
	}
}

func main() {
	log.SetOutput(os.Stdout)
	basket, contract := strings.Repeat("item ", 2400), make([]byte, 36000)
	http.Handle("/logged", order(func() { log.Print(basket) }))
	http.Handle("/signed", order(func() { sha256.Sum256(contract) }))
	panic(http.ListenAndServe(os.Args[1], nil))
}
