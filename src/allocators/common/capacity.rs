//! `with_capacity` and its three kin, from one fallible body.

/// The panic of a method whose `try_` twin returned an error.
#[cold]
#[track_caller]
pub(crate) fn out_of_memory(bytes: usize) -> ! {
    panic!("the allocator could not get {bytes} bytes")
}

/// Writes `with_capacity`, `with_capacity_in` and their `try_` twins: a doc comment, then
/// `Type<'_>([leading: Parameter,] bytes, backing) { body of try_with_capacity_in }`.
macro_rules! capacity_constructors {
    (
        $(#[$doc:meta])*
        $type:ident $(<$life:lifetime>)?
        ($([$lead:ident: $lead_type:ty],)? $bytes:ident, $backing:ident) $body:block
    ) => {
        impl $type $(<$life>)? {
            $(#[$doc])*
            ///
            /// # Panics
            /// If the heap refuses.
            #[track_caller]
            pub fn with_capacity($($lead: $lead_type,)? $bytes: usize) -> Self {
                Self::with_capacity_in($($lead,)? $bytes, $crate::Heap)
            }

            /// Like [`with_capacity`](Self::with_capacity), but a refusal is an error.
            pub fn try_with_capacity(
                $($lead: $lead_type,)?
                $bytes: usize,
            ) -> Result<Self, $crate::AllocError> {
                Self::try_with_capacity_in($($lead,)? $bytes, $crate::Heap)
            }
        }

        impl<A: $crate::Allocator> $type<$($life,)? A> {
            /// Like [`with_capacity`](Self::with_capacity), over `backing` instead of the heap.
            ///
            /// # Panics
            /// If `backing` refuses.
            #[track_caller]
            pub fn with_capacity_in($($lead: $lead_type,)? $bytes: usize, $backing: A) -> Self {
                match Self::try_with_capacity_in($($lead,)? $bytes, $backing) {
                    Ok(allocator) => allocator,
                    Err(_) => $crate::allocators::common::out_of_memory($bytes),
                }
            }

            /// Like [`with_capacity_in`](Self::with_capacity_in), but a refusal is an error.
            pub fn try_with_capacity_in(
                $($lead: $lead_type,)?
                $bytes: usize,
                $backing: A,
            ) -> Result<Self, $crate::AllocError> $body
        }
    };
}
pub(crate) use capacity_constructors;
