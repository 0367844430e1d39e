rightsize::containers! {
    Port: u16 = async {
        if true {
            return "8080";
        }
        8080
    };
}
