use std::error::Error;
use std::fmt::Display;

#[test]
fn keeps_generics_parameters_and_attributes() {
    /// Documented.
    #[must_use]
    #[tacit_alloc::main]
    pub(crate) fn apply<F: Fn(u32) -> u32, T>(mut total: u32, (step, extra): (F, T)) -> u32
    where
        T: Into<u32>,
    {
        #![expect(unused_variables)]
        let unused = ();
        total += extra.into();
        step(total)
    }
    assert_eq!(apply(1, (|n| n * 2, 2_u8)), 6);
}

#[test]
fn converts_errors_and_values_to_the_return_type() {
    #[tacit_alloc::main]
    fn parse(text: &str) -> Result<Box<dyn Display + '_>, Box<dyn Error>> {
        if text.is_empty() {
            return Ok(Box::new(text));
        }
        Ok(Box::new(text.parse::<u32>()?))
    }
    assert_eq!(parse("07").unwrap().to_string(), "7");
    assert!(parse("seven").is_err());
}

#[test]
fn allows_opaque_and_never_return_types() {
    #[tacit_alloc::main]
    fn opaque() -> (u8, impl Display) {
        (1, 2)
    }
    #[tacit_alloc::main]
    fn never() -> ! {
        panic!("out")
    }
    assert_eq!(opaque().1.to_string(), "2");
    std::panic::catch_unwind(|| never()).unwrap_err();
}

#[test]
fn stacks_below_an_executors_attribute() {
    #[tokio::main(flavor = "current_thread")]
    #[tacit_alloc::main]
    async fn start() -> Result<u32, Box<dyn Error>> {
        Ok(tokio::spawn(async { 7 }).await?)
    }
    assert_eq!(start().unwrap(), 7);
}
